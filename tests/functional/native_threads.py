# SPDX-License-Identifier: Apache-2.0
"""Let Nova 33's test fixtures, which assume eventlet, run on threads."""

import contextlib
import threading

import fixtures
from nova import monkey_patch
from nova.tests.fixtures import notifications
from nova.tests.fixtures import nova as nova_fixtures
from oslo_db.sqlalchemy import enginefacade


class Fixture(fixtures.Fixture):
    def _setUp(self):
        is_ready = hasattr(nova_fixtures, "DatabaseWriteLock")  # Nova 34
        if is_ready or monkey_patch.is_patched():
            return
        manager = enginefacade._TransactionContextManager
        scope, lock = manager._transaction_scope, threading.RLock()

        # All threads share one connection to an in-memory database.
        @contextlib.contextmanager
        def one_at_a_time(*args):
            with lock, scope(*args) as resource:
                yield resource

        for owner, name, value in (
            (manager, "_transaction_scope", one_at_a_time),
            (
                notifications.FakeVersionedNotifier,
                "_get_sender_test_case_id",
                lambda notifier: notifier.test_case_id,
            ),
        ):
            self.useFixture(fixtures.MockPatchObject(owner, name, value))
