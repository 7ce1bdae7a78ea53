# SPDX-License-Identifier: Apache-2.0
"""The ``extra-specs`` directive: the parser's own table, as a reference."""

from docutils import nodes
from sphinx import application
from sphinx.util import docutils

from nova_gpu_sharing import specs


class ExtraSpecs(docutils.SphinxDirective):
    def run(self) -> list[nodes.Node]:
        lines = []
        for spec in specs.SPECS.values():
            values = spec.expected
            if isinstance(spec, specs.Choice):
                values += f"; the default is {spec.default.value}"
            lines += [f"``{spec.key}``", f"   {spec.description}", ""]
            lines += [f"   The value is {values}.", ""]
        return self.parse_text_to_nodes("\n".join(lines))


def setup(app: application.Sphinx) -> None:
    app.add_directive("extra-specs", ExtraSpecs)
