# SPDX-License-Identifier: Apache-2.0
"""Step time and CPU use of every workload, under each peer."""

import pathlib

from matplotlib import figure
from matplotlib import ticker

from benchmarks.gpu import catalogue
from benchmarks.gpu import cells

_LOOKS = {
    catalogue.SPIN: ("driver: spin (default)", "#555555", "s"),
    catalogue.BLOCKING: ("driver: blocking", "#e69f00", "^"),
    catalogue.PAPER: ("poll-then-block", "#009e73", "v"),
    catalogue.IMAGE: ("adaptive, image", "#7fb2ff", "D"),
    catalogue.ADAPTIVE: ("adaptive, run", "#0055d4", "o"),
}
_STEP_PANELS = {
    catalogue.ALONE: "Alone",
    catalogue.STOCK: "3 neighbours, stock Nova",
    catalogue.PLANNED: "3 neighbours, planned",
}


def draw(results: cells.Results, path: pathlib.Path) -> None:
    workloads = results.workloads
    picture = figure.Figure((12, 2 + len(workloads) / 4), layout="constrained")
    cpu, *panels = picture.subplots(1, 1 + len(_STEP_PANELS), sharey=True)
    for peer, (label, colour, marker) in _LOOKS.items():
        look = {"color": colour, "marker": marker, "s": 26, "zorder": 2}
        alone = [results.median(w, catalogue.ALONE, peer) for w in workloads]
        cpu.scatter(
            [c.cpu_percent for c in alone], workloads, label=label, **look
        )
        for panel, scenario in zip(panels, _STEP_PANELS, strict=True):
            ratios = [results.ratio(w, scenario, peer) for w in workloads]
            panel.scatter(ratios, workloads, **look)
    cpu.set(title="Alone", xlabel="CPU use, % of a core")
    cpu.set_ylim(len(workloads), -1)
    for panel in panels[1:]:
        panel.sharex(panels[0])
    for panel, title in zip(panels, _STEP_PANELS.values(), strict=True):
        panel.set(title=title, xlabel="Step time / dedicated core's")
        panel.set_xscale("log")
        panel.xaxis.set_major_locator(ticker.LogLocator(base=2))
        panel.xaxis.set_major_formatter("{x:g}")
        panel.minorticks_off()
    for panel in (cpu, *panels):
        panel.grid(color="#e5e5e5")
    picture.legend(loc="outside upper center", ncols=len(_LOOKS))
    picture.savefig(path, dpi=90)
