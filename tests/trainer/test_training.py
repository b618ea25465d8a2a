"""`train`, as Python calls it: on tables in memory, with or without a folder."""

from pathlib import Path

import numpy as np
import pytest
from helpers import parse, write_table

import oarlock
from oarlock.data.table import Table
from oarlock.kernels.reference import ReferenceKernels
from oarlock.trainer.datasets import Tables
from oarlock.trainer.evaluation import evaluate_model
from oarlock.trainer.loop import Watcher
from oarlock.trainer.run_folder import claim_folder
from oarlock.trainer.training import DefaultFolder, train

CONFIG = """
data:
  validation: 0.25
  columns:
  - {layer: x, type: number, column: size}
  - {layer: label, type: category, column: kind}
model:
  layers:
  - {name: x, type: data}
  - {name: out, type: fc, active_type: softmax}
  - {name: label, type: data}
  - {type: cross_entropy, inputs: [out, label]}
optimizer: {learning_rate: 0.1}
training: {num_passes: 4, batch_size: 8}
"""


def columns(count, seed=0):
    size = np.random.default_rng(seed).integers(0, 100, count)
    return {"size": size, "kind": ["large" if each >= 50 else "small" for each in size]}


def tables():
    return Tables(Table.from_columns(columns(80)), Table.from_columns(columns(20, seed=1)))


def trained(tables, folder=None, config=None, **options):
    return train(config or parse(CONFIG), tables, folder, open_kernels=ReferenceKernels, **options)


def test_columns_in_memory_train_with_no_file():
    config = parse(CONFIG)
    model = trained(tables(), config=config)
    assert [record["pass"] for record in model.history] == [1, 2, 3, 4]
    assert model.test["samples"] == 20 and model.test["accuracy"] >= 0.9
    assert model.resolved.config.data.columns[0].fitted[0].mean == pytest.approx(50, abs=10)
    assert model.file is None and list(Path().iterdir()) == []
    assert config == parse(CONFIG)
    again = evaluate_model(
        model.resolved, model.weights, tables().test, open_kernels=ReferenceKernels
    )
    assert again.scores == model.test


def test_a_file_and_a_folder_give_the_same_model():
    file = write_table("t.csv", [("size", "kind"), *zip(*columns(80).values(), strict=True)])
    saved = trained(Tables(Path(file)), Path("run"))
    np.testing.assert_equal(dict(saved.weights), dict(trained(tables()).weights))
    assert saved.file == Path("run/model.safetensors")
    assert saved.resolved.config.data.train == str(Path("t.csv").absolute())


def test_a_run_on_a_table_resumes_on_the_same_table_only():
    trained(tables(), Path("run"), overrides=["training.num_passes=2"])
    with pytest.raises(oarlock.Error, match="80 samples then, 60 now"):
        trained(Tables(Table.from_columns(columns(60))), Path("run"), resume=True)
    resumed = trained(tables(), Path("run"), resume=True)
    np.testing.assert_equal(dict(resumed.weights), dict(trained(tables()).weights))


def test_a_model_trains_further_on_a_table_with_a_new_class():
    trained(tables(), Path("run"))
    more = columns(80, seed=2)
    more["kind"][:8] = ["odd"] * 8
    model = trained(Tables(Table.from_columns(more)), config="run")
    assert model.weights["_out.w0"].shape == (1, 3)


def test_watchers_hear_of_each_event_in_order():
    events = []

    class Recorder(Watcher):
        def start_run(self, start):
            events.append(("run", start.folder, start.is_new))

        def start_pass(self, loop):
            events.append("pass")

        def batch_done(self, loop, train_step):
            events.append(train_step.steps)

        def end_pass(self, loop):
            events.append(("end", len(loop.history)))

    overrides = ["training={num_passes: 2, batch_size: 30}"]
    trained(tables(), overrides=overrides, watchers=[Recorder()])
    assert events == [("run", None, True), "pass", 1, 2, ("end", 1), "pass", 3, 4, ("end", 2)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"resume": True}, "no folder"),
        ({"overrides": ["data.columns=[]"]}, "Add data.columns"),
        ({"overrides": ["data.validation=0", "training.patience=2"]}, "patience needs validation"),
    ],
)
def test_what_cannot_work_is_refused(options, message):
    with pytest.raises(oarlock.Error, match=message):
        trained(tables(), **options)


def test_a_refused_run_leaves_no_folder():
    with pytest.raises(oarlock.Error, match="no metric 'rmse'"):
        trained(tables(), DefaultFolder.IN_RUNS, overrides=["training.best_by=rmse"])
    assert list(Path().iterdir()) == []


def test_the_lock_file_of_a_killed_run_does_not_make_its_folder_used():
    with claim_folder(Path("run"), "", resume=False):
        (lock,) = Path("run").iterdir()
    lock.touch()
    assert trained(tables(), Path("run")).file.exists()
    assert not lock.exists()
