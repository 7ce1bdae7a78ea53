# SPDX-License-Identifier: Apache-2.0
import dataclasses

import ddt
import testtools

from nova_gpu_sharing import summary

#: Hosts in the field publish this. Never change it: add another version.
VERSION_1 = (
    "00000001 6955b900 00000040 00000262 000001c2 00000078 0000000f 00000003 "
    "00000060 00000068 00000008 00010000 00000002,"
    "00000000 00000020 00002ee0 00000004 000007d0 00000001 00000000 "
    "ffffffff 00000000 00000000 00000000 00000000 00000000 00000002,"
    "1002:74a1 10de:2330"
)
MEANING = summary.Summary(
    at_s=1_767_225_600,
    shared_cpus=64,
    cpu_permille=610,
    memory_permille=450,
    network_permille=120,
    delay_permille=15,
    latency_delay_permille=3,
    measured_vcpus=96,
    known_vcpus=104,
    vcpus_per_gpu=8,
    ram_mb_per_gpu=65_536,
    free_vgpus=2,
    nodes=(
        summary.Node(
            id=0,
            shared_cpus=32,
            headroom_millicores=12_000,
            confined_vcpus=4,
            guaranteed_millicores=2000,
            free_gpus=1,
        ),
        summary.Node(id=summary.UNKNOWN_NODE, free_vgpus=2),
    ),
    gpu_vendors={"2330": "10de", "74a1": "1002"},
)


@ddt.ddt
class SummaryTest(testtools.TestCase):
    def test_version_1(self):
        self.assertEqual(MEANING, summary.loads(VERSION_1))
        self.assertEqual(VERSION_1, MEANING.dumps())

    def test_sections_of_a_later_release_are_skipped(self):
        text = VERSION_1.replace(",1002", ",something new,1002")
        self.assertEqual(MEANING, summary.loads(text))

    def test_host_with_nothing(self):
        empty = summary.Summary(0, 0)
        self.assertEqual(empty, summary.loads(empty.dumps()))

    def test_numbers_out_of_range_keep_their_columns(self):
        odd = dataclasses.replace(MEANING, cpu_permille=-1, known_vcpus=2**40)
        self.assertEqual(
            dataclasses.replace(odd, cpu_permille=0, known_vcpus=2**32 - 1),
            summary.loads(odd.dumps()),
        )

    @ddt.data(
        None,
        "",
        summary.BLANK,
        VERSION_1[:100],
        VERSION_1.replace("00000001", "00000002", 1),
        '{"version": 2}',
        "é" * 200,
    )
    def test_unreadable(self, text):
        self.assertIsNone(summary.loads(text))
