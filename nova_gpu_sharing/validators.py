# SPDX-License-Identifier: Apache-2.0
"""Extra spec validators, which nova-api loads through an entry point."""

from typing import Any

from nova import exception
from nova.api.validation.extra_specs import base

from nova_gpu_sharing import specs


class _Validator(base.ExtraSpecValidator):  # type: ignore[misc]
    def validate(self, name: str, value: str) -> None:
        try:
            specs.parse_one(name, value)
        except specs.InvalidSpec as error:
            raise exception.ValidationError(detail=str(error)) from None


def _describe(spec: specs.Choice | specs.Number) -> dict[str, Any]:
    if isinstance(spec, specs.Choice):
        return {"type": str, "enum": spec.choices}
    return {"type": int, "min": spec.minimum, "max": spec.maximum}


def register() -> list[base.ExtraSpecValidator]:
    known = [
        _Validator(
            name=spec.key, description=spec.description, value=_describe(spec)
        )
        for spec in specs.SPECS.values()
    ]
    # Nova tries exact names first, so only misspelt keys get here.
    misspelt = _Validator(
        name="{namespace}:{key}",
        description="Any other key in the gpu_sharing namespace is refused.",
        value={"type": str},
        parameters=[
            {"name": "namespace", "pattern": specs.NAMESPACE_PATTERN},
            {"name": "key", "pattern": ".*"},
        ],
    )
    return [*known, misspelt]
