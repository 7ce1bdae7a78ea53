# SPDX-License-Identifier: Apache-2.0
import ddt
import testtools

from nova_gpu_sharing import specs

CLASS = "gpu_sharing:class"
LIMIT = "gpu_sharing:cpu_limit"
SYNC = "gpu_sharing:sync"
GUARANTEE = "resources:CUSTOM_GUARANTEED_MILLICORES"


@ddt.ddt
class ParseTest(testtools.TestCase):
    @ddt.data(
        [{}],
        [{"hw:cpu_policy": "dedicated", "quota:cpu_quota": "junk"}],
        [{GUARANTEE: "0"}],
        [{"gpu:sharing": "x", "my_gpu_sharing:class": "x"}],
    )
    @ddt.unpack
    def test_flavor_without_our_specs(self, extra_specs):
        self.assertIsNone(specs.parse(extra_specs, 2))

    @ddt.data(str, str.upper, str.title, " {} ".format, "\t{}\r\n".format)
    def test_values_as_people_type_them(self, spell):
        clean = {
            CLASS: "latency",
            LIMIT: "80",
            SYNC: "poll-then-block",
            GUARANTEE: "1600",
        }
        self.assertEqual(
            specs.Sharing(
                specs.Class.LATENCY, 1600, 80, specs.Sync.POLL_THEN_BLOCK
            ),
            specs.parse({k: spell(v) for k, v in clean.items()}, 2),
        )

    def test_guarantee_adds_up_over_request_groups(self):
        named = GUARANTEE.replace(":", "_cpu:")
        sharing = specs.parse({GUARANTEE: "300", named: "200"}, 1)
        self.assertEqual(500, sharing.guarantee_millicores)

    def test_sync_alone_suits_dedicated_cpus(self):
        sharing = specs.parse({SYNC: "spin", "hw:cpu_policy": "dedicated"}, 2)
        self.assertIs(specs.Sync.SPIN, sharing.sync)

    @ddt.data(
        ({CLASS: "fast"}, "one of latency, standard, idle"),
        ({CLASS: ""}, "one of latency, standard, idle"),
        ({SYNC: "yield"}, "one of adaptive, poll-then-block, block, spin"),
        ({LIMIT: "0"}, "from 1 to 100"),
        ({LIMIT: "101"}, "from 1 to 100"),
        ({LIMIT: "50%"}, "a whole number"),
        ({GUARANTEE: "-1"}, "from 0 to"),
        ({GUARANTEE: "9" * 255}, "from 0 to"),
        ({"gpu_sharing:Class": "idle"}, f"Did you mean {CLASS}?"),
        ({"gpu-sharing:class": "idle"}, f"Did you mean {CLASS}?"),
        ({" gpu_sharing:cpulimit": "5"}, f"Did you mean {LIMIT}?"),
        ({"gpu_sharing:guarantee": "5"}, f"Did you mean {GUARANTEE}?"),
        ({"gpu_sharing:zzz": "5"}, "Use one of"),
        ({CLASS: "latency", "hw:cpu_policy": "dedicated"}, "Remove one"),
        ({CLASS: "idle", "resources:PCPU": "2"}, "Remove one"),
        ({CLASS: "idle", GUARANTEE: "1"}, "Remove one"),
        ({CLASS: "idle", "quota:cpu_shares": "50"}, "Remove one"),
        ({LIMIT: "50", "quota:cpu_quota": "5000"}, "Remove one"),
        ({LIMIT: "50", "quota:cpu_period": "5000"}, "Remove one"),
        ({LIMIT: "50", "hw:cpu_policy": "mixed"}, "hw:cpu_policy=shared"),
        ({GUARANTEE: "2001"}, "the 2000 that the instance can use"),
        ({GUARANTEE: "1001", LIMIT: "50"}, "raise the limit"),
        ({GUARANTEE: "201", "quota:cpu_quota": "10000"}, "the 200 that"),
        ({GUARANTEE: "1", "hw:cpu_policy": "dedicated"}, "add shared vCPUs"),
        ({"quota:cpu_shares": "many", SYNC: "spin"}, "a whole number"),
    )
    @ddt.unpack
    def test_refusal_names_the_key_and_the_remedy(self, extra_specs, remedy):
        error = self.assertRaises(
            specs.InvalidSpec, specs.parse, extra_specs, 2
        )
        self.assertIn(next(iter(extra_specs)), str(error))
        self.assertIn(remedy, str(error))

    def test_guarantee_counts_only_shared_vcpus(self):
        mixed = {GUARANTEE: "2000", "hw:cpu_policy": "mixed"}
        self.assertEqual(2000, specs.parse(mixed, 4, 2).guarantee_millicores)
        self.assertRaises(specs.InvalidSpec, specs.parse, mixed, 4, 3)
