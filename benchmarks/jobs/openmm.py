# SPDX-License-Identifier: Apache-2.0
"""OpenMM."""

import openmm
from openmm import app
from openmm import unit

from benchmarks.jobs import job


def openmm_water(context_flag: int) -> job.Job:
    """A 9 nm box of water with PME; a step is ten of the integrator's."""
    field = app.ForceField("tip3p.xml")
    box = app.Modeller(app.Topology(), [])
    box.addSolvent(field, boxSize=openmm.Vec3(9, 9, 9) * unit.nanometer)
    system = field.createSystem(
        box.topology, nonbondedMethod=app.PME, constraints=app.HBonds
    )
    integrator = openmm.LangevinMiddleIntegrator(300, 1, 0.001)
    # OpenMM makes its own context.
    blocks = context_flag == job.BLOCKING_FLAG
    context = openmm.Context(
        system,
        integrator,
        openmm.Platform.getPlatformByName("CUDA"),
        {"UseBlockingSync": str(blocks).lower()},
    )
    context.setPositions(box.positions)
    return job.Job(lambda: context.getIntegrator().step(10))
