# SPDX-License-Identifier: Apache-2.0
"""A container has the instance's settings, and shares the GPU with it."""

from tests.containers import instance
from tests.containers.instance import JOB

_UNCAPPED = ["sleeps uncapped"]


def _as_user(uid):
    return lambda spec: spec["process"]["user"].update(uid=uid, gid=uid)


def _in_user_namespace(spec):
    ids = [{"containerID": 0, "hostID": 200000, "size": 65536}]
    spec["linux"].update(uidMappings=ids, gidMappings=ids)
    spec["linux"]["namespaces"].append({"type": "user"})


def _with_gpus(spec):
    """The file through which jobs share the simulated GPU."""
    path = "/dev/shm/gpus"
    mount = {"source": path, "destination": path, "options": ["bind"]}
    spec["mounts"].append(mount)


def _with_gpus_in_user_namespace(spec):
    _with_gpus(spec)
    _in_user_namespace(spec)


class SettingsTest(instance.InstanceTest):
    def setUp(self):
        super().setUp()
        self.activate()
        self.copy_image()

    def job(self, **options):
        return instance.verdicts(self.sh(self.bundle(JOB, **options)))

    def test_flavor_then_instance_then_image_then_environment(self):
        self.write("/run/hybrid-sync/flavor", "sync=spin\n")
        self.assertEqual(["spins capped"], self.job())
        self.sh("echo policy = block >>/etc/hybrid-sync.conf")
        self.assertEqual([instance.SERVED], self.job())
        self.write("/srv/root/etc/hybrid-sync.conf", "gpu-memory = 4G\n")
        self.assertEqual(_UNCAPPED, self.job())
        env = ["HYBRID_SYNC_GPU_MEMORY=1G"]
        self.assertEqual([instance.SERVED], self.job(env=env))

    def test_thread_pools_sleep_when_told_to(self):
        def policy(*env, gpu=True):
            script = "echo $OMP_WAIT_POLICY"
            return self.sh(self.bundle(script, env=env, gpu=gpu)).lower()

        self.write("/run/hybrid-sync/flavor", "class=latency\n")
        self.assertEqual("\n", policy())
        self.assertEqual("passive\n", policy("HYBRID_SYNC_POOLS=sleep"))
        self.write("/etc/hybrid-sync.conf", "pools = sleep\n")
        self.assertEqual("passive\n", policy())
        self.assertEqual("active\n", policy("OMP_WAIT_POLICY=active"))
        self.assertEqual("\n", policy("HYBRID_SYNC_THREADS=off"))
        self.assertEqual("\n", policy(gpu=False))

    def test_sections_name_the_instances_users(self):
        # In the image, alice is 5.
        self.sh(
            "groupadd team; useradd -u 4321 -G team alice; "
            "useradd -u 4322 -G team bob"
        )
        self.write(
            "/etc/hybrid-sync.conf",
            "[user alice] gpu-memory = 1G\npolicy = spin\n"
            "[user bob]\ngpu-memory = 4G\n[group team]\ngpu-memory = 1G\n",
        )
        self.assertEqual([instance.SERVED], self.job(edit=_as_user(4321)))
        for uid in 0, 5, 4322:
            self.assertEqual(_UNCAPPED, self.job(edit=_as_user(uid)))
        self.sh("useradd -u 4323 -G team carol")
        self.assertEqual([instance.SERVED], self.job(edit=_as_user(4323)))

    def test_root_of_a_user_namespace_is_not_the_instances(self):
        self.sh("chown -hR 200000:200000 /srv/root")
        self.write("/etc/hybrid-sync.conf", "[user root]\ngpu-memory = 1G\n")
        self.assertEqual(_UNCAPPED, self.job(edit=_in_user_namespace))
        self.assertEqual([instance.SERVED], self.job())

    def test_weights_hold_across_namespaces(self):
        self.sh(
            "chown -hR 200000:200000 /srv/root; "
            "install -m 666 /dev/null /dev/shm/gpus"
        )
        gpus = "HYBRID_SYNC_SIMULATED_GPUS=/dev/shm/gpus"
        loop = "step-loop --seconds 600"
        for weight, edit in (5, _with_gpus_in_user_namespace), (3, _with_gpus):
            env = [gpus, f"HYBRID_SYNC_WEIGHT={weight}"]
            self.start(self.bundle(f"exec {loop}", f"w{weight}", env, edit))
            self.eventually(f"runc list | grep 'w{weight} .*running'")
        self.start(f"{gpus} HYBRID_SYNC_WEIGHT=2 /srv/root/bin/{loop}")
        self.eventually(
            "hybrid-sync status | tee /dev/fd/2 | "
            "grep -cE ' (5  50|3  30|2  20).0% .* 1.0 GiB ' | grep -x 3"
        )
