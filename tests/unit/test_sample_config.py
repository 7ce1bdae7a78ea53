# SPDX-License-Identifier: Apache-2.0
import os
import pathlib

import fixtures
from oslo_config import generator
import testtools

ETC = pathlib.Path(__file__).parents[2] / "etc"


class SampleTest(testtools.TestCase):
    def test_sample_is_current(self):
        path = os.path.join(self.useFixture(fixtures.TempDir()).path, "sample")
        generator.main(
            [
                f"--config-file={ETC}/oslo-config-generator/gpu_sharing.conf",
                f"--output-file={path}",
            ]
        )
        self.assertEqual(
            pathlib.Path(path).read_text(),
            (ETC / "nova/gpu_sharing.conf.sample").read_text(),
            "Run: tox -e genconfig",
        )
