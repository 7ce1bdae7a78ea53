# SPDX-License-Identifier: Apache-2.0
"""What the Tempest plugin reads on hosts that the lab does not have."""

import pathlib

import fixtures
from nova_gpu_sharing_tempest_plugin import hypervisor
from tempest.lib import exceptions
import testtools

_HOST = """
test "$1" = compute1 || { echo "no such host" >&2; exit 1; }
case $(cat) in
*dumpxml*) cat <<END ;;
<domain><devices><hostdev mode='subsystem' type='pci'>
  <source><address domain='0x0000' bus='0x81' slot='0x00' function='0x1'/>
  </source>
  <address type='pci' domain='0x0000' bus='0x00' slot='0x05' function='0x0'/>
</hostdev></devices></domain>
END
*0000:81:00.1*) printf '0x10de\\n0x2330\\n2-3,10\\n' ;;
*schedinfo*) cat <<END ;;
Scheduler      : posix
cpu_shares     : 10000
vcpu_period    : 100000
vcpu_quota     : 17592186044415
global_period  : 10000
global_quota   : 2500
END
esac
"""


class DomainTest(testtools.TestCase):
    def domain(self, host="compute1"):
        script = pathlib.Path(self.useFixture(fixtures.TempDir()).path, "host")
        script.write_text(_HOST)
        return hypervisor.Domain(f"sh {script} {{host}}", host, "uuid")

    def test_device_is_found_by_its_address_on_the_host(self):
        self.assertEqual(
            [hypervisor.Device("0x10de", "0x2330", frozenset({2, 3, 10}))],
            self.domain().devices(),
        )

    def test_cgroup_v2_without_a_quota(self):
        self.assertEqual(
            hypervisor.Schedule(10000, 250, None), self.domain().schedule()
        )

    def test_failure_names_the_option(self):
        error = self.assertRaises(
            exceptions.TempestException, self.domain("other").pins
        )
        self.assertIn("[gpu_sharing] host_command", str(error))
        self.assertIn("no such host", str(error))
