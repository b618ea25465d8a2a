"""Runs of the first release open, predict as they did, and resume."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, predicted, run

STORED = ROOT / "tests" / "trainer" / "format-1"


@pytest.fixture(params=sorted(each.name for each in STORED.iterdir() if each.is_dir()))
def data(request):
    shutil.copytree(STORED / request.param, ".", dirs_exist_ok=True)
    return next(Path().glob("train*"))


def test_it_predicts_as_it_did(data):
    with Path("predictions.csv").open(newline="") as file:
        expected = list(csv.DictReader(file))
    for row, then in zip(predicted("run", data), expected, strict=True):
        assert list(row) == list(then)
        for key, cell in row.items():
            assert cell == then[key] or float(cell) == pytest.approx(float(then[key]), 1e-4, 1e-6)


@pytest.mark.parametrize("command", [("run",), ("net.yaml", "--save-dir=run")])
def test_it_resumes_with_its_own_split_and_scaling(data, command):
    result = run("train", *command, "--resume", "--num-passes=3", f"--set=data.train={data}")
    assert "after pass 2 of 3" in result.err
    last = json.loads(Path("run/metrics.jsonl").read_text().splitlines()[-1])
    expected = json.loads(Path("third-pass.json").read_text())
    assert {key: last[key] for key in expected} == pytest.approx(expected, 1e-4)


def test_it_can_be_trained_further(data):
    result = run("train", "run", f"--set=data.train={data}", "--save-dir=next", "--num-passes=1")
    assert result.status == 0 and "afresh" not in result.err
