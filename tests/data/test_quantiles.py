import numpy as np
import pytest
from helpers import parse

from oarlock.data.table import Table
from oarlock.model.opening import open_any
from oarlock.model.preprocessing import open_pipeline

CONFIG = """
model:
  layers:
    - {name: table, type: data}
    - {name: ranks, type: data}
    - {name: out, type: fc, inputs: [table, ranks]}
    - {name: y, type: data}
    - {type: square_error, inputs: [out, y]}
data:
  columns:
    - {layer: table, type: number, column: [a, b], soft_clip: 2}
    - {layer: ranks, type: quantiles, bins: 4}
    - {layer: y, type: number, column: y}
"""


def encoded(train, new):
    resolved = open_any(parse(CONFIG), train_table=Table.from_columns(train)).resolved
    rows = Table.from_columns(new).head
    return open_pipeline(resolved.as_config, ["table", "ranks"]).encode(
        rows, np.ones(len(rows), bool)
    )


def test_a_place_climbs_evenly_from_each_different_quantile_to_the_next():
    train = {"a": [0, 1, 10, 100, 1000], "b": [0, 0, 0, 0, 8], "y": range(5)}
    found = encoded(train, {"a": [-5, 1, 55, 1e9, None], "b": [0, 2, 8, 9, 0]})
    assert found["ranks"].T.tolist() == [[0, 0.25, 0.625, 1, 0.5], [0, 0.25, 1, 1, 0]]


def test_a_long_table_is_sampled_from_end_to_end_and_its_tails_are_bounded():
    count = 50_000
    train = {"a": np.arange(count), "b": np.arange(count) % 2, "y": np.arange(count)}
    found = encoded(train, {"a": [count / 4, count], "b": [0, 1]})
    assert found["ranks"][:, 0] == pytest.approx([0.25, 1], abs=0.01)
    z = np.sqrt(3) * np.array([-0.5, 1])
    assert found["table"][:, 0] == pytest.approx(z / np.sqrt(1 + z**2 / 4), abs=1e-3)
