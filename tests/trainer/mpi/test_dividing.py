"""How batches, gradients and cores are divided. None of it needs MPI."""

import numpy as np
import pytest
from helpers import graph
from hypothesis import given
from hypothesis import strategies as st

from oarlock.data.dataset import Dataset
from oarlock.kernels.reference import ReferenceKernels
from oarlock.runtime.engine import Engine
from oarlock.system import resources
from oarlock.system.ranks import Ranks
from oarlock.trainer.mpi.gradients import BUCKET, GradientSums
from oarlock.trainer.mpi.launch import Launch, launch
from oarlock.trainer.step import TRAINING
from oarlock.values.ragged import Ragged


def rank(number, count):
    one = Ranks()
    one.number, one.count = number, count
    return one


@given(lengths=st.lists(st.integers(0, 60), min_size=1, max_size=40), count=st.integers(1, 9))
def test_shares_are_runs_with_even_tokens(lengths, count):
    data = Dataset({"n": np.arange(len(lengths)), "x": Ragged(np.zeros(sum(lengths)), lengths)})
    shares = [next(data.batches(40, ranks=rank(n, count))) for n in range(count)]
    assert np.concatenate([each["n"] for each in shares]).tolist() == list(range(len(lengths)))
    even = (sum(lengths) + len(lengths)) / count
    for share in shares:
        assert abs(len(share["x"].values) + len(share["x"]) - even) <= max(lengths) + 1


def test_buckets_leave_during_the_backward_pass_and_a_table_sends_only_its_used_rows():
    model = graph(
        "name: x, type: data, size: 5000, ids: true",
        "type: embedding, size: 400",
        *["type: fc, size: 400"] * 3,
        "type: sum_cost",
    )
    ranks, sent = Ranks(), []
    engine = Engine(model, ReferenceKernels(), 0, ranks=ranks)
    first_fc = engine.store.grads[list(model.parameters)[1]]
    ranks.start_sum = lambda array: sent.append((array.shape, first_fc.any()))
    GradientSums(engine)
    engine.forward({"x": np.array([7, 4000, 7])}, TRAINING).backward(mean=True)
    assert BUCKET < 160_400
    assert sent == [((160_400,), False), ((160_400,), False), ((160_400,), True), ((2, 400), True)]


@pytest.mark.parametrize(
    ("bindings", "quota", "cores"),
    [
        ([range(16)] * 4, 99, 4),
        ([range(8), range(8), range(8, 16)], 99, 4),
        ([range(4), range(4, 8)], 99, 4),
        ([range(64)] * 2, 6, 3),
        ([range(2)] * 3, 99, 1),
    ],
)
def test_ranks_share_out_the_cores_that_they_are_bound_to(monkeypatch, bindings, quota, cores):
    monkeypatch.setattr(resources, "_quota", lambda: quota)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert resources.core_share(list(map(frozenset, bindings)), 0) == cores


@pytest.mark.parametrize(
    ("variables", "found"),
    [
        (
            "OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_LOCAL_RANK=1",
            (4, 3, 1, True),
        ),
        ("SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=5 SLURM_LOCALID=1", (8, 5, 1)),
        ("SLURM_NTASKS=8 SLURM_PROCID=0", None),  # a batch script that does not use srun
        ("PMI_SIZE=1 PMI_RANK=0 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=0", None),
    ],
)
def test_launchers(monkeypatch, variables, found):
    for pair in variables.split():
        monkeypatch.setenv(*pair.split("="))
    assert launch() == (found and Launch(*found))
