# SPDX-License-Identifier: Apache-2.0
"""The sample alert rules and dashboard, evaluated by Prometheus's own tool."""

import json
import pathlib
import re
import shutil
import subprocess

import ddt
import fixtures
import testtools
import yaml

from nova_gpu_sharing.relief import survey

ETC = pathlib.Path(__file__).parents[2] / "etc"
RULES = ETC / "prometheus/alerts.yaml"


def series(metric, values, **labels):
    labels = {"instance": "host", "uuid": "u", **labels}
    selector = ",".join(f'{key}="{value}"' for key, value in labels.items())
    return {
        "series": f"nova_gpu_sharing_{metric}{{{selector}}}",
        "values": values,
    }


def dashboard_rows():
    """The queries under each row, with Grafana's variables filled in."""
    dashboard = json.loads((ETC / "grafana/dashboard.json").read_text())
    rows = []
    for panel in dashboard["panels"]:
        if panel["type"] == "row":
            rows.append([])
        for target in panel.get("targets", ()):
            query = target["expr"].replace("$host", "host")
            rows[-1].append(query.replace("$__rate_interval", "5m"))
    return rows


@ddt.ddt
class AlertsTest(testtools.TestCase):
    @ddt.data(
        ("sleeps", 0.2, 0.01, 0.0, 0, []),
        ("spins at its quota", 0.5, 0.5, 0.48, 0, []),
        ("waits a little", 0.2, 0.15, 0.0, 0, ["DelayHigh"]),
        ("is starved", 0.3, 0.7, 0.0, 0, ["DelayHigh", "GuaranteeMissed"]),
        ("has drifted", 0.2, 0.0, 0.0, 2, ["Drift"]),
    )
    @ddt.unpack
    def test_vcpu_that(self, what, run, delay, throttled, drift, expected):
        counters = {"run": run, "delay": delay, "throttled": throttled}
        case = {
            "input_series": [
                series("vcpu_guarantee_cpus", "0.5+0x30"),
                series("boosted", "1+0x30"),
                series("drift", f"{drift}+0x30"),
                *(
                    series(f"vcpu_{n}_seconds_total", f"0+{60 * v}x30", vcpu=0)
                    for n, v in counters.items()
                ),
            ],
            "promql_expr_test": [
                {
                    "expr": 'sum by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "25m",
                    "exp_samples": [
                        {
                            "labels": f'{{alertname="GpuSharing{n}"}}',
                            "value": 1,
                        }
                        for n in expected
                    ],
                }
            ],
        }
        self.evaluate(case)

    @ddt.data((0, []), (0.5, [{"labels": "{}", "value": 1}]))
    @ddt.unpack
    def test_host_that_is_oversold_by(self, cpus, expected):
        firing = 'ALERTS{alertname="GpuSharingOversold",alertstate="firing"}'
        self.evaluate(
            {
                "input_series": [series("oversold_cpus", f"{cpus}+0x9")],
                "promql_expr_test": [
                    {
                        "expr": f"count({firing})",
                        "eval_time": "9m",
                        "exp_samples": expected,
                    }
                ],
            }
        )

    @ddt.data(
        ("has its share", "standard", 0.3, 0.3, 0.7, 0),
        ("sleeps", "standard", 0.3, 0.01, 0.01, 0),
        ("gets a third of its share", "standard", 0.3, 0.1, 0.9, 1),
        ("has a share of almost nothing", "standard", 0.001, 0.001, 0.99, 1),
        ("has asked for nothing", "idle", 0.3, 0.0, 1.0, 0),
    )
    @ddt.unpack
    def test_plain_tenant_that(self, what, kind, due, run, delay, alerts):
        counters = {"run": run, "delay": delay, "throttled": 0}
        name = "GpuSharingTenantStarved"
        firing = f'ALERTS{{alertname="{name}",alertstate="firing"}}'
        self.assert_values(
            [
                series("instance_info", "1+0x30", **{"class": kind}),
                series("guarantee_cpus", "0+0x30"),
                series("entitlement_cpus", f"{due}+0x30"),
                *(
                    series(f"vcpu_{n}_seconds_total", f"0+{60 * v}x30", vcpu=0)
                    for n, v in counters.items()
                ),
            ],
            {f"count({firing}) or vector(0)": {"{}": alerts}},
            "25m",
        )

    def test_the_manuals_core_hours(self):
        page = (ETC.parent / "doc/source/admin/quotas.rst").read_text()
        query = re.search(r"(?s):: text\n\n(.*?)\n\n", page)[1]
        inputs = []
        for host, uuid, project, cpus, before, minutes in (
            # It migrates, and is on both hosts for ten minutes.
            ("a", "1", "p", 2, 10, 40),
            ("b", "1", "p", 2, 40, 30),
            ("a", "2", "p", 0.5, 10, 120),
            ("a", "3", "q", 4, 10, 15),
        ):
            labels = {"instance": host, "uuid": uuid}
            life = f"_x{before} {{}}+0x{minutes - 1} stale"
            inputs += [
                series("guarantee_cpus", life.format(cpus), **labels),
                series(
                    "instance_info", life.format(1), project=project, **labels
                ),
            ]
        hours = {'{project="p"}': 3, '{project="q"}': 1}
        self.assert_values(inputs, {query: hours}, "3h")

    def test_what_a_hosts_own_processes_take(self):
        def of_host(metric, values):
            name = f'nova_gpu_sharing_{metric}{{instance="host"}}'
            return {"series": name, "values": values}

        self.assert_values(
            [
                of_host("shared_cpus", "8+0x9"),
                of_host("shared_idle_seconds_total", "0+120x9"),
                series("instance_info", "1+0x9", name="job"),
                series("vcpu_run_seconds_total", "0+60x9", vcpu=0),
                series("vcpu_run_seconds_total", "0+30x9", vcpu=1),
            ],
            {survey.HOST_OWN.format(period=300): {'{uuid="u"}': 4.5}},
            "9m",
        )

    def test_the_dashboard_opens_with_the_cloud(self):
        counters = {"delay": 30, "throttled": 15}
        host = '{instance="host"}'
        expected = {"{}": 8}, {"{}": 2}, {"{}": 0}, {'{project="p"}': 2}
        self.assert_values(
            [
                series("offered_cpus", "8+0x9"),
                series("oversold_cpus", "0+0x9"),
                series("guarantee_cpus", "2+0x9"),
                series(
                    "instance_info",
                    "1+0x9",
                    **{"project": "p", "class": "latency"},
                ),
                *(
                    series(f"vcpu_{n}_seconds_total", f"0+{v}x9", vcpu=0)
                    for n, v in counters.items()
                ),
            ],
            dict(
                zip(
                    dashboard_rows()[0],
                    [*expected, {host: 0.25}, {host: 0.25}],
                    strict=True,
                )
            ),
            "9m",
        )

    def assert_values(self, inputs, queries, at):
        """:param queries: For each, its expected values by their labels."""
        tests = [
            {
                "expr": query,
                "eval_time": at,
                "exp_samples": [
                    {"labels": labels, "value": value}
                    for labels, value in values.items()
                ],
            }
            for query, values in queries.items()
        ]
        self.evaluate({"input_series": inputs, "promql_expr_test": tests})

    def test_each_panel_shows_the_instance_by_name(self):
        _, queries = dashboard_rows()
        self.evaluate(
            {
                "input_series": [
                    series(
                        "instance_info",
                        "1+0x9",
                        name="job",
                        **{"class": "latency"},
                    ),
                    *(
                        series(n, "1+0x9")
                        for n in ("boosted", "drift", "entitlement_cpus")
                    ),
                    *(
                        series(f"vcpu_{n}_seconds_total", "0+9x9", vcpu=0)
                        for n in ("run", "delay", "throttled")
                    ),
                ],
                "promql_expr_test": [
                    {
                        "expr": f"count by (name) ({query})",
                        "eval_time": "9m",
                        "exp_samples": [
                            {"labels": '{name="job"}', "value": 1}
                        ],
                    }
                    for query in queries
                ],
            }
        )

    def evaluate(self, case):
        if not shutil.which("promtool"):
            self.skipTest("promtool is not installed")
        case = {"interval": "1m", **case}
        path = pathlib.Path(self.useFixture(fixtures.TempDir()).path, "t.yaml")
        path.write_text(
            yaml.safe_dump({"rule_files": [str(RULES)], "tests": [case]})
        )
        result = subprocess.run(
            ["promtool", "test", "rules", path], capture_output=True, text=True
        )
        self.assertEqual(0, result.returncode, result.stdout + result.stderr)
