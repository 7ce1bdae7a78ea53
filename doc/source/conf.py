# SPDX-License-Identifier: Apache-2.0
import pathlib
import sys

sys.path.insert(0, str(pathlib.Path(__file__).parent / "_ext"))

project = "nova-gpu-sharing"
copyright = "the nova-gpu-sharing contributors"
extensions = [
    "cliff.sphinxext",
    "extra_specs",
    "oslo_config.sphinxext",
    "reno.sphinxext",
]
highlight_language = "none"
html_theme = "alabaster"
html_theme_options = {"page_width": "1200px", "body_max_width": "none"}
autoprogram_cliff_application = "nova-gpu-sharing"
