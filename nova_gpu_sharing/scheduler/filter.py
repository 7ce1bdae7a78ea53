# SPDX-License-Identifier: Apache-2.0
"""Keep instances that use the extra specs to hosts that can honour them."""

from collections.abc import Iterable
from typing import Any

from nova import exception
from nova.scheduler import filters
from nova.scheduler import utils as scheduler_utils

from nova_gpu_sharing import flavors
from nova_gpu_sharing import specs
from nova_gpu_sharing import summary


class GpuSharingFilter(filters.BaseHostFilter):  # type: ignore[misc]
    def filter_all(self, hosts: Iterable[Any], spec: Any) -> Iterable[Any]:
        if scheduler_utils.request_is_rebuild(spec):
            return hosts
        try:
            sharing = flavors.sharing(spec.flavor, spec.numa_topology)
        except specs.InvalidSpec as error:
            # Unlike an empty list, this reaches the user.
            raise exception.NoValidHost(reason=str(error)) from None
        if sharing is None:
            return hosts
        return [
            h for h in hosts if summary.STATS_KEY in getattr(h, "stats", ())
        ]
