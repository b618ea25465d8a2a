"""Run under mpiexec: every layer's cases give one process's cost and gradients, on any shares."""

import traceback

import numpy as np
from device_checks import cases_for, with_cost
from mpi4py import MPI

from oarlock.data.dataset import Dataset
from oarlock.kernels.reference import ReferenceKernels
from oarlock.layers.registry import registered_types
from oarlock.model.synthetic import synthetic_batch
from oarlock.runtime.engine import Engine
from oarlock.trainer.mpi.gradients import GradientSums
from oarlock.trainer.mpi.world import World
from oarlock.trainer.step import TRAINING

# A value that depends on no data is on every rank, and has to count once.
OF_CONSTANTS = [
    "name: x, type: data, size: 3",
    "name: p, type: parameter, size: 3",
    "name: dropped, type: fc, size: 3, drop_rate: 0.5",
    "name: both, type: addto, inputs: [x, dropped]",
    "name: target, type: data",
    "type: square_error, inputs: [both, target]",
    "type: sum_cost, inputs: dropped",
]


def check(layers, world):
    model = with_cost(layers)
    alone = Engine(model, ReferenceKernels(np.float64), 0)
    shared = Engine(model, ReferenceKernels(np.float64), 0, ranks=world)
    sums = GradientSums(shared)
    for samples, divisor in ((7, None), (2, None), (4, 5)):  # 2 leaves a rank with nothing
        data = Dataset(synthetic_batch(model, samples, np.random.default_rng(samples), (0, 5)))
        costs = []
        for engine in (alone, shared):
            plan = engine.forward(next(data.batches(samples, ranks=engine.ranks)), TRAINING)
            costs.append(plan.cost(mean=True))
            plan.backward(mean=True, divisor=divisor)
        sums.finish()
        pairs = [costs] + [
            [getattr(engine.store, name) for engine in (alone, shared)]
            for name in ("flat_grads", "flat_values")
        ]
        for expected, found in pairs:
            np.testing.assert_allclose(found, expected, 1e-9, 1e-10, False, str(layers))


world = World(MPI)
try:
    shared = {n: layer for n, layer in registered_types().items() if not layer.needs_whole_batch}
    names = [name for name, layer in shared.items() if layer.differentiable]
    cases = [OF_CONSTANTS, *(case for name in names for case in cases_for(name))]
    for case in cases:
        check(case, world)
except BaseException:
    traceback.print_exc()
    world.abort(1)
if world.is_first:
    print(len(cases))
