# SPDX-License-Identifier: Apache-2.0
"""The manual's tables are what the reports make of the manual's cells."""

import pathlib
import shutil

import fixtures
import testtools

from benchmarks.fair import runner as fair_runner
from benchmarks.gpu import cells as gpu_cells
from benchmarks.gpu import report as gpu_report
from benchmarks.harness import results
from benchmarks.threads import report as threads_report
from benchmarks.whole_host import report as whole_host_report

REFERENCE = pathlib.Path(__file__).parents[3] / "doc/source/reference"


def tables(directory: pathlib.Path) -> dict[str, bytes]:
    """All but the files that are measured and not worked out."""
    return {
        path.name: path.read_bytes()
        for path in directory.glob("*.csv")
        if path.stem not in ("cells", "loops", "tail")
    }


class PublishedTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.out = pathlib.Path(self.useFixture(fixtures.TempDir()).path)

    def gpu_tables(self, published):
        measured = gpu_cells.Results(published)
        results.write_tables(self.out, gpu_report.tables(measured))
        return tables(self.out)

    def test_gpu_tables(self):
        published = REFERENCE / "gpu-benchmarks"
        self.assertEqual(tables(published), self.gpu_tables(published))

    def test_gpu_summary_of_the_second_machine(self):
        published = REFERENCE / "gpu-benchmarks/h200"
        made = self.gpu_tables(published)
        self.assertEqual(
            tables(published),
            {name: made[name] for name in ("slowdowns.csv", "targets.csv")},
        )

    def test_threads_tables(self):
        published = REFERENCE / "threads-benchmarks"
        shutil.copy(published / "cells.csv", self.out)
        threads_report.write(self.out)
        self.assertEqual(tables(published), tables(self.out))

    def test_whole_host_tables(self):
        for machine in (".", "h200"):
            published = REFERENCE / "whole-host-benchmarks" / machine
            shutil.copy(published / "cells.csv", self.out)
            whole_host_report.write(self.out)
            self.assertEqual(tables(published), tables(self.out))

    def test_fair_columns(self):
        for name, row in (
            ("mixes.csv", fair_runner.Row),
            ("servers.csv", fair_runner.ServerRow),
        ):
            lines = (REFERENCE / "fair-benchmarks" / name).read_text().split()
            self.assertEqual(",".join(row._fields), lines[0])
