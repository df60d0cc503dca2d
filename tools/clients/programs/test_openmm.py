"""OpenMM's HIP platform, against its reference platform, on a box of charged pairs."""

import itertools

import numpy
import openmm
import pytest
from numpy.testing import assert_allclose

SIDE = 6
SPACING = 0.4


def simulation(platform: str, method: int) -> openmm.Context:
    system = openmm.System()
    system.setDefaultPeriodicBoxVectors(*numpy.eye(3) * SIDE * SPACING)
    bonds = openmm.HarmonicBondForce()
    others = openmm.NonbondedForce()
    others.setNonbondedMethod(method)
    positions = []
    for place in itertools.product(range(SIDE), repeat=3):
        for charge in (0.4, -0.4):
            last = system.addParticle(12)
            others.addParticle(charge, 0.2, 0.3)
            positions.append(numpy.array(place) * SPACING + charge * 0.08)
        bonds.addBond(last - 1, last, 0.11, 20000)
        others.addException(last - 1, last, 0, 1, 0)
    system.addForce(bonds)
    system.addForce(others)
    context = openmm.Context(
        system, openmm.VerletIntegrator(0.001), openmm.Platform.getPlatformByName(platform)
    )
    context.setPositions(positions + numpy.random.default_rng(1).uniform(-0.02, 0.02, (len(positions), 3)))
    return context


def state(context: openmm.Context) -> dict[str, numpy.ndarray]:
    now = context.getState(positions=True, forces=True, energy=True)
    quantities = {
        "positions": now.getPositions(asNumpy=True),
        "forces": now.getForces(asNumpy=True),
        "energy": now.getPotentialEnergy(),
    }
    return {
        name: value.value_in_unit_system(openmm.unit.md_unit_system) for name, value in quantities.items()
    }


@pytest.mark.parametrize("name", ["NoCutoff", "CutoffPeriodic", "PME"])
def test_forces_and_twenty_steps(name: str) -> None:
    method = getattr(openmm.NonbondedForce, name)
    contexts = [simulation(platform, method) for platform in ("HIP", "Reference")]
    ours, reference = map(state, contexts)
    assert_allclose(ours["forces"], reference["forces"], rtol=1e-3, atol=0.1)
    assert_allclose(ours["energy"], reference["energy"], rtol=1e-3)
    for context in contexts:
        context.getIntegrator().step(20)
    ours, reference = map(state, contexts)
    assert_allclose(ours["positions"], reference["positions"], atol=1e-4)
