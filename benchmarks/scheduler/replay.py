# SPDX-License-Identifier: Apache-2.0
"""Replay simulated streams under each scheduler, and compare the outcomes.

Usage: python -m benchmarks.scheduler.replay [--tune] [--seeds N ...]
"""

import argparse
import statistics

from benchmarks.scheduler import cloud
from benchmarks.scheduler import policies
from benchmarks.scheduler import streams

#: Nothing was tuned on the seeds that are judged.
TUNING_SEEDS = (1, 2)
JUDGED_SEEDS = (201, 202, 203, 204, 205)


def mean(results):
    return cloud.Result(*map(statistics.fmean, zip(*results, strict=True)))


def replay(policy, scenario, seeds):
    return mean(
        cloud.Cloud(streams.stream(scenario, seed), policy, seed).run()
        for seed in seeds
    )


def row(name, result):
    print(f"  {name:18}", *(f"{v:10.1f}" for v in result), flush=True)


def tune(seeds):
    """Find each peer's best settings."""
    for name, grid in policies.GRIDS.items():
        results = {
            policy: mean(replay(policy, s, seeds) for s in streams.SCENARIOS)
            for policy in grid
        }
        # The three outcomes count alike, each relative to its average.
        usual = mean(results.values())
        badness = {
            policy: sum(v / u for v, u in zip(result, usual, strict=True))
            for policy, result in results.items()
        }
        print(name, "(best first)")
        for policy in sorted(grid, key=badness.get):
            row(str(policy), results[policy])


def judge(seeds):
    print("Simulated. Means over seeds", *seeds)
    for scenario in streams.SCENARIOS:
        print(f"{scenario:20}", *(f"{f:>10}" for f in cloud.Result._fields))
        peers = []
        for name, policy in policies.PEERS.items():
            peers.append(replay(policy, scenario, seeds))
            row(name, peers[-1])
        row("plain scheme", replay(policies.PLAIN, scenario, seeds))
        ours = replay(policies.OURS, scenario, seeds)
        row("GpuSharingWeigher", ours)
        # For each outcome, whichever peer is best at that one.
        best = map(min, zip(*peers, strict=True))
        ratios = (
            f"{mine / theirs:10.2f}" if theirs else f"{'-':>10}"
            for mine, theirs in zip(ours, best, strict=True)
        )
        print(f"  {'ours / best peer':18}", *ratios)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tune", action="store_true", help=tune.__doc__)
    parser.add_argument("--seeds", type=int, nargs="+")
    arguments = parser.parse_args()
    if arguments.tune:
        tune(arguments.seeds or TUNING_SEEDS)
    else:
        judge(arguments.seeds or JUDGED_SEEDS)


if __name__ == "__main__":
    main()
