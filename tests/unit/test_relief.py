# SPDX-License-Identifier: Apache-2.0
"""The planner of migrations."""

import dataclasses
import itertools
import random

import ddt
import testtools

from nova_gpu_sharing import offers
from nova_gpu_sharing import specs
from nova_gpu_sharing.cloud import hosts
from nova_gpu_sharing.cloud import needs
from nova_gpu_sharing.relief import model
from nova_gpu_sharing.relief import planner


def tenant(uuid, demand, guarantee=0, cpu_class="standard", ram=1, **more):
    resources = {"VCPU": 4, "MEMORY_MB": ram, specs.RESOURCE_CLASS: guarantee}
    sharing = specs.Sharing(specs.Class(cpu_class), guarantee)
    asked = needs.Needs({k: n for k, n in resources.items() if n}, sharing)
    return model.Tenant(uuid, asked, demand, **more)


def job(wait=0.2):
    return tenant("job", 500, cpu_class="latency", wait=wait)


def site(name, *tenants, offer=5000, kept=0, zone="a", service="up"):
    """It has 10 CPUs, so the target is 8000 millicores."""
    sold = sum(each.needs.guarantee_millicores for each in tenants)
    own = {
        "VCPU": hosts.Amount(1000),
        "MEMORY_MB": hosts.Amount(1000),
        specs.RESOURCE_CLASS: hosts.Amount(offer, sold),
        offers.KEPT_CLASS: hosts.Amount(kept),
        offers.FREE_GPUS_CLASS: hosts.Amount(int(kept > 0)),
    }
    host = hosts.Host(name, name, service, own, (), frozenset([specs.TRAIT]))
    return model.Site(host, 10, zone, tenants)


def busy(**demands):
    return [tenant(uuid, demand) for uuid, demand in demands.items()]


def moves(*sites, **settings):
    plan = planner.plan(sites, model.Settings(**settings))
    return [f"{move.uuid}>{move.destination}" for move in plan.moves]


@ddt.ddt
class PlannerTest(testtools.TestCase):
    def test_one_move_that_suffices_is_the_smallest(self):
        crowded = site("full", job(), *busy(a=4000, b=3500, c=2500, d=200))
        self.assertEqual(["b>empty"], moves(crowded, site("empty")))

    def test_nearly_full_host_is_relieved_unless_that_is_off(self):
        crowded = site("full", job(0.01), *busy(a=4000, b=4000, c=4000))
        self.assertEqual(["a>y", "b>z"], moves(crowded, site("y"), site("z")))
        self.assertEqual([], moves(crowded, site("y"), overload_percent=0))

    def test_own_processes_count_at_both_ends(self):
        def loaded(*args):
            return dataclasses.replace(site(*args), own_millicores=6000)

        source = loaded("x", *busy(a=3500))
        self.assertEqual(["a>z"], moves(source, loaded("y"), site("z")))

    def test_wait_that_no_neighbour_causes(self):
        self.assertEqual([], moves(site("x", job(), *busy(a=4000)), site("y")))

    def test_oversold_host_sheds_guarantees(self):
        sold = [tenant(f"g{n}", 0, n) for n in (400, 1000, 3000)]
        oversold = site("over", *sold, *busy(plain=4000), offer=3500)
        self.assertEqual(["g1000>empty"], moves(oversold, site("empty")))

    def test_latency_instance_moves_last_and_only_for_guarantees(self):
        fast = tenant("fast", 4000, 1000, "latency")
        plain = tenant("plain", 0, 1000)
        for tenants, moved in ([fast, plain], "plain>y"), ([fast], "fast>y"):
            oversold = site("x", *tenants, offer=1000 * len(tenants) - 1)
            self.assertEqual([moved], moves(oversold, site("y")))
        self.assertEqual([], moves(site("x", job(), *[fast] * 3), site("y")))

    @ddt.data(
        {"offer": 999},
        {"kept": 4001},
        {"zone": "b"},
        {"service": "disabled"},
        {"service": "down"},
    )
    def test_destination_that_cannot_have_it(self, differences):
        oversold = site("over", tenant("a", 0, 1000), offer=500)
        plan = planner.plan(
            [oversold, site("other", **differences)], model.Settings()
        )
        self.assertEqual(([], {"over": (500, 0)}), plan)

    def test_moves_use_up_the_destination(self):
        sold = [tenant(uuid, 0, 1000) for uuid in "abc"]
        self.assertEqual(
            ["a>y", "b>y"],
            moves(site("x", *sold, offer=0), site("y", offer=2500)),
        )

    def test_unmeasured_tenant_is_taken_for_busy_and_left_alone(self):
        crowded = site("x", job(), *busy(new=None, a=3750, b=3750, c=900))
        unknown = site("y", *busy(d=None, e=None))
        self.assertEqual([], moves(crowded, unknown))
        self.assertEqual(["c>z"], moves(crowded, unknown, site("z")))

    def test_hosts_without_gpus_or_latency_instances_come_first(self):
        crowded = site("x", job(), *busy(a=3750, b=3750, c=900))
        others = site("gpus", kept=1), site("fast", job(0))
        plain = site("plain", *busy(d=500))
        self.assertEqual(["c>plain"], moves(crowded, *others, plain))
        self.assertEqual(["c>fast"], moves(crowded, *others))
        fuller = site("plain", *busy(d=4000))
        self.assertEqual(["c>fast"], moves(crowded, *others, fuller))

    @ddt.data(
        ("ab", 1, ["a>z"]),
        ("ab", 2, ["a>y"]),
        ("ac", None, []),
        ("a", None, ["a>y"]),
    )
    @ddt.unpack
    def test_server_groups(self, members, most_per_host, expected):
        groups = [model.Group(frozenset(members), most_per_host)]
        mover = tenant("a", 0, 1000, groups=groups)
        self.assertEqual(
            expected,
            moves(
                site("x", mover, *busy(c=0), offer=0),
                site("y", *busy(b=0)),
                site("z", *busy(d=1000)),
            ),
        )

    def test_members_that_move_together_stay_apart(self):
        groups = [model.Group(frozenset("ab"), 1)]
        pair = [site(n, tenant(n, 0, 1, groups=groups), offer=0) for n in "ab"]
        self.assertEqual(["a>y"], moves(*pair, site("y")))

    def test_last_check_and_most_migrations(self):
        sites = [site("x", *(tenant(n, 0, 1) for n in "abcd"), offer=0)]
        plan = planner.plan(
            [*sites, site("y")],
            model.Settings(max_migrations=2),
            may_move=lambda each: each.uuid != "a",
        )
        self.assertEqual(["b", "c"], [move.uuid for move in plan.moves])

    @ddt.data(*range(30))
    def test_fewest_moves_and_none_follow(self, seed):
        rng = random.Random(seed)
        tenants = [
            tenant(str(n), rng.randint(100, 4000), is_movable=n > 0)
            for n in range(9)
        ]
        spare = [site(name) for name in "abcde"]
        sites = [site("x", job(), *tenants), *spare]
        plan = planner.plan(sites, model.Settings())
        demands = [each.demand_millicores for each in tenants]
        fewest = next(
            count
            for count in range(9)
            for gone in itertools.combinations(demands[1:], count)
            if 500 + sum(demands) - sum(gone) <= 8000
        )
        self.assertEqual((fewest, {}), (len(plan.moves), plan.unrelieved))

        # Even with a waiting job everywhere, nothing has cause to move again.
        where = {move.uuid: move.destination for move in plan.moves}
        self.assertNotIn("0", where)
        asleep = dataclasses.replace(job(), demand_millicores=0)
        after = [
            site(
                n, asleep, *(t for t in tenants if where.get(t.uuid, "x") == n)
            )
            for n in "xabcde"
        ]
        self.assertEqual([], moves(*after))
