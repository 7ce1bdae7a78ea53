# SPDX-License-Identifier: Apache-2.0
"""Run standard input on the emulated host whose agent has the given URL."""

import sys
from xmlrpc import client

if __name__ == "__main__":
    with client.ServerProxy(sys.argv[1]) as remote:
        print(remote.run(["sh", "-c", sys.stdin.read()]), end="")
