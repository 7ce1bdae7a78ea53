# SPDX-License-Identifier: Apache-2.0
"""The slowest steps of a GPU job beside neighbours that come and go."""
