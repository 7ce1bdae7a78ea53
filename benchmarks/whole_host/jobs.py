# SPDX-License-Identifier: Apache-2.0
"""The GPU jobs, and the inputs that the two applications need."""

from collections.abc import Callable
import dataclasses
import pathlib
import subprocess
import sys

VCPUS = 8

_WATER = """#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
Water
[ molecules ]
"""
_DYNAMICS = """nsteps = -1
dt = 0.002
coulombtype = PME
rcoulomb = 1.0
rvdw = 1.0
tcoupl = v-rescale
tc-grps = System
tau-t = 0.1
ref-t = 300
gen-vel = yes
nstlog = 0
nstenergy = 0
"""


@dataclasses.dataclass(frozen=True)
class Job:
    name: str
    #: Makes its input in a directory, and returns its command.
    prepare: Callable[[pathlib.Path], list[str]]
    #: Matches once for each step. A group holds its length in seconds, if
    #: that is not the time since the last.
    step: bytes = rb"step (\S*)\n"


def _python(name: str) -> Job:
    command = [sys.executable, "-m", "benchmarks.whole_host.pytorch", name]
    return Job(name, lambda _: command)


def _llama(directory: pathlib.Path) -> list[str]:
    """A Llama of a billion weights. Their values make no difference."""
    import gguf
    import numpy

    width, hidden, layers, words = 2048, 8192, 16, 32000
    path = directory / "model.gguf"
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(2048)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(hidden)
    writer.add_block_count(layers)
    writer.add_head_count(32)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(words)
    writer.add_tokenizer_model("none")
    matrices = {"token_embd": (words, width), "output": (words, width)}
    norms = ["output_norm"]
    for layer in (f"blk.{n}." for n in range(layers)):
        norms += [f"{layer}attn_norm", f"{layer}ffn_norm"]
        for part in ("q", "k", "v", "output"):
            matrices[f"{layer}attn_{part}"] = width, width
        matrices[f"{layer}ffn_gate"] = hidden, width
        matrices[f"{layer}ffn_up"] = hidden, width
        matrices[f"{layer}ffn_down"] = width, hidden
    values = numpy.full(words * width, 1e-4, numpy.float16)
    for name, (rows, columns) in matrices.items():
        matrix = values[: rows * columns].reshape(rows, columns)
        writer.add_tensor(f"{name}.weight", matrix)
    for name in norms:
        writer.add_tensor(f"{name}.weight", numpy.ones(width, numpy.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    options = f"-p 0 -n 8 -r 10000000 -t {VCPUS} --progress"
    return ["llama-bench", "-m", str(path), *options.split()]


def _gromacs(directory: pathlib.Path) -> list[str]:
    """A 9 nm box of water with PME, as far on the GPU as it will go."""
    (directory / "topol.top").write_text(_WATER)
    (directory / "grompp.mdp").write_text(_DYNAMICS)
    # Five times the box that it is tiled from, so no molecules clash.
    for step in ("solvate -cs -box 9.3103 -o conf.gro -p topol.top", "grompp"):
        command = ["gmx", "-quiet", *step.split()]
        subprocess.run(command, cwd=directory, check=True, capture_output=True)
    options = (
        f"-ntmpi 1 -ntomp {VCPUS} -pin off -notunepme -nstlist 100 "
        f"-v -stepout 100 -cpt -1"
    )
    # Each process writes its own log.
    script = 'cd "$(mktemp -dp "$0")" && exec "$@" -s ../topol.tpr'
    return [
        "sh",
        "-c",
        script,
        str(directory),
        "gmx",
        "mdrun",
        *options.split(),
    ]


JOBS = (
    _python("training"),
    _python("serving"),
    Job("llama.cpp", _llama, rb"generation run ()"),
    Job("gromacs", _gromacs, rb"\rstep ()"),
)
