# SPDX-License-Identifier: Apache-2.0
# Nova picks eventlet or threads here, before anything else is imported.
import nova.tests.functional  # noqa: F401
