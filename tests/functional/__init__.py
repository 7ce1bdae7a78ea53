# SPDX-License-Identifier: Apache-2.0
from nova import monkey_patch

# Eventlet or threads must be picked before anything else is imported.
monkey_patch.patch()
