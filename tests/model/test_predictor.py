"""The TablePredictor gives typed columns, from a file or from memory, and opens its model once."""

import csv

import numpy as np
import pytest
from helpers import ROOT, predicted, run

from oarlock.data.encoders.base import TargetInfo
from oarlock.data.table import Table
from oarlock.errors import DataError
from oarlock.kernels.devices import open_device
from oarlock.model.decoding import decode_samples
from oarlock.model.heads import Head
from oarlock.model.opening import open_any
from oarlock.model.predictor import TablePredictor
from oarlock.values.ragged import Ragged

PENGUINS = ROOT / "configs" / "penguins" / "penguins.csv"
ROWS = list(csv.DictReader(PENGUINS.read_text().splitlines()))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("penguins") / "run"
    done = run("train", "penguins", "--num-passes=1", "--device=reference", "--save-dir", folder)
    assert done.status == 0
    return folder


def typed(cell):
    try:
        return None if cell == "NA" else float(cell)
    except ValueError:
        return cell


def table_of(rows):
    return Table.from_columns({name: [typed(row[name]) for row in rows] for name in rows[0]})


def test_the_columns_are_those_of_the_command_and_typed(model):
    written = predicted(model, PENGUINS, "--keep=island", "--device=reference")
    found = TablePredictor.open(model, device="reference").predict(PENGUINS, keep=["island"])
    assert list(found) == list(written[0])
    assert found["prediction"].tolist() == [row["prediction"] for row in written]
    assert found["island"].tolist() == [row["island"] for row in ROWS]
    assert found["probability_Gentoo"].dtype.kind == "f"
    wanted = [float(row["probability_Gentoo"]) for row in written]
    np.testing.assert_allclose(found["probability_Gentoo"], wanted, rtol=1e-6)


def test_columns_in_memory_predict_as_their_file_does_on_one_engine(model):
    devices = []

    def open_kernels(device, threads):
        devices.append(device)
        return open_device(device, threads)

    predictor = TablePredictor.open(model, device="reference", open_kernels=open_kernels)
    wanted = predictor.predict(PENGUINS)["probability_Adelie"]
    for rows in (slice(0, 100), slice(300, 301)):
        found = predictor.predict(table_of(ROWS[rows]))
        np.testing.assert_allclose(found["probability_Adelie"], wanted[rows], rtol=1e-5)
    assert devices == ["reference"]


def test_each_call_starts_carried_state_afresh(tmp_path):
    (tmp_path / "net.yaml").write_text(
        """
        model:
          layers:
            - {name: x, type: data, size: 2, sequence: true}
            - {name: out, type: recurrent, inputs: [x]}
        training: {batch_size: 1, prev_batch_state: true}
        """
    )
    np.savez(tmp_path / "x.npz", x=np.ones((2, 3, 2), np.float32))
    resolved = open_any(tmp_path / "net.yaml").resolved
    weights = {
        name: np.full(each.spec.shape, 0.1, np.float32)
        for name, each in resolved.graph.parameters.items()
    }
    predictor = TablePredictor(resolved, weights, layer="out", device="reference")
    first = predictor.predict(tmp_path / "x.npz")
    assert first["row"].tolist() == [1, 1, 1, 2, 2, 2]
    assert first["out_1"][0] != first["out_1"][3]  # the second row starts where the first ended
    assert (predictor.predict(tmp_path / "x.npz")["out_1"] == first["out_1"]).all()
    with pytest.raises(DataError, match="reads arrays, and not a table"):
        predictor.predict(Table.from_columns({"x": [1.0]}))


def test_numbers_are_in_the_target_s_units():
    head = Head("out", "numbers", "price", TargetInfo(["price"], means=[1000.0], spreads=[10.0]))
    column = decode_samples(head, np.array([[0.5], [-2.0]], np.float32))["prediction"]
    assert column.array().tolist() == [1005.0, 980.0]


def test_tags_and_labels_are_a_list_for_each_row():
    info = TargetInfo(["tags"], ["O", "PER"], separator="|")
    ids = Ragged([1, 0, 1], [2, 0, 1])
    tags = decode_samples(Head("out", "ids", "tags", info), ids)["prediction"]
    assert [each.tolist() for each in tags.array()] == [["PER", "O"], [], ["PER"]]
    assert tags.texts() == ["PER|O", "", "PER"]
    p = np.array([[0.9, 0.8], [0.1, 0.2]])
    labels = decode_samples(Head("out", "flags", "tags", info), p)["prediction"]
    assert labels.array().tolist() == [["O", "PER"], []]
    assert labels.texts() == ["O|PER", ""]
