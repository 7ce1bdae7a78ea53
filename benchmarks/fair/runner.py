# SPDX-License-Identifier: Apache-2.0
"""Measures one mix under one peer, against each of its jobs alone."""

import dataclasses
from typing import NamedTuple

from benchmarks.fair import catalogue
from benchmarks.fair import figures
from benchmarks.fair import processes

#: A job's run alone. Python's speed drifts, so it is averaged for longer.
_ALONE_S, _PYTHON_ALONE_S = 0.35, 0.8
#: A slow job's speed alone is worked out from that of a shorter kernel.
_LONGEST_ALONE_US = 100_000
#: Of the length of a mix.
_SERVERS_PART = 0.6

_Run = tuple[processes.Key, catalogue.Job]


class Row(NamedTuple):
    mix: str
    peer: str
    #: Only if every job wants more than its share.
    ratio: float | None
    total: float
    #: Each job's throughput over its throughput alone.
    parts: str
    #: The longest that each went between the ends of two steps.
    longest_gaps_ms: str
    cpu_percents: str


class ServerRow(NamedTuple):
    mix: str
    peer: str
    #: With nobody else on the GPU.
    alone_p50_ms: float
    alone_p99_ms: float
    p50_ms: float
    p99_ms: float
    #: The part of the time for which the server is serving, when alone.
    load_percent: float
    trainer_loss_percent: float | None


class Runner:
    def __init__(self, pool: processes.Pool, length_s: float) -> None:
        self._pool = pool
        self._length_s = length_s
        self._rates: dict[_Run, float] = {}
        self._servers: dict[_Run, figures.Trace] = {}

    def _alone_rate(
        self, mix: catalogue.Mix, peer: catalogue.Peer, index: int
    ) -> float:
        """A job's steps a second alone, and without its sleeps if it has any.

        It is measured in the process that runs the job in the mix, since two
        processes can differ by more than the targets allow.
        """
        kernel_us = mix.jobs[index].kernel_us
        job = catalogue.Job(
            mix.jobs[index].mode, min(kernel_us, _LONGEST_ALONE_US)
        )
        jobs = (*mix.jobs[:index], job, *mix.jobs[index + 1 :])
        mix = dataclasses.replace(mix, jobs=jobs)
        key = processes.keys(mix, peer)[index], job
        # The speed of eager code drifts, so it is measured each time.
        if job.mode.endswith("eager") or key not in self._rates:
            length_s = _ALONE_S if kernel_us else _PYTHON_ALONE_S
            traces = self._pool.run(mix, peer, length_s, index)
            self._rates[key] = traces[0].rate()
        return self._rates[key] * (job.kernel_us or 1) / (kernel_us or 1)

    def measure(self, mix: catalogue.Mix, peer: catalogue.Peer) -> Row:
        base = mix.reference(peer)
        alone = [self._alone_rate(mix, base, i) for i in range(len(mix.jobs))]
        # The driver's turns are short, so it needs less time.
        length_s = self._length_s / (4 if peer == catalogue.DRIVER else 1)
        traces = self._pool.run(mix, peer, length_s * mix.length)
        parts = counted = figures.counted_parts(traces, alone)
        if not any(job.is_slow for job in mix.jobs):
            parts = [t.rate() / a for t, a in zip(traces, alone, strict=True)]
        ratio = figures.min_max_ratio(parts, mix.weights)
        return Row(
            mix.name,
            peer.name,
            round(ratio, 4) if mix.has_ratio else None,
            round(sum(counted), 4),
            " ".join(f"{part:.4f}" for part in parts),
            " ".join(f"{1000 * t.longest_gap_s():.1f}" for t in traces),
            " ".join(f"{trace.cpu_percent:.0f}" for trace in traces),
        )

    def measure_server(
        self, mix: catalogue.Mix, peer: catalogue.Peer
    ) -> ServerRow:
        server, base = mix.jobs[0], mix.reference(peer)
        length_s = _SERVERS_PART * self._length_s
        key = processes.keys(mix, base)[0], server
        if key not in self._servers:
            [self._servers[key]] = self._pool.run(mix, base, length_s, 0)
        alone = self._servers[key]
        trainer_rate = self._alone_rate(mix, base, 1)
        served, trained = self._pool.run(mix, peer, length_s)
        loss = round(100 - 100 * trained.rate() / trainer_rate, 1)
        latencies_ms = *alone.latencies_ms(), *served.latencies_ms()
        return ServerRow._make(
            (
                mix.name,
                peer.name,
                *(round(latency_ms, 2) for latency_ms in latencies_ms),
                round(server.per_s * alone.service_ms() / 10, 1),
                loss if len(trained.ends_s) > 1 else None,
            )
        )
