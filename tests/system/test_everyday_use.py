"""Whole jobs as a user does them, with what most often differs between systems."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

from helpers import run, write_table
from launching import wait_for
from short_runs import history, table_config

QUICK = "--device=reference", "--threads=1"


def test_init_to_predict_with_accents_and_spaces():
    folder = Path("mes données 重量")
    folder.mkdir()
    rows = [[n % 2 + n / 999, ["été", "Łódź"][n % 2]] for n in range(60)]
    data = write_table(folder / "année 1.csv", [["długość", "où"], *rows])
    made = run("init", data, "-o", folder / "réseau 1.yaml")
    next_command = shlex.split(made.out.rpartition("Next: oarlock")[2])
    model, scores, page = folder / "modèle 1", folder / "prévu 1.csv", folder / "résumé 1.html"
    for command in (
        [*next_command, "--save-dir", model, "--num-passes=4", *QUICK],
        ["predict", model, data, "-o", scores, *QUICK],
        ["report", model, "-o", page, *QUICK],
    ):
        result = run(*command)
        assert result.status == 0, result.err
    assert "Łódź" in scores.read_text("utf-8").splitlines()[0]
    assert "Łódź" in page.read_text("utf-8")


def test_a_live_run_is_read_and_reported_on_and_keeps_other_runs_out():
    table_config("kind")
    train = "train", "net.yaml", "--save-dir=run", *QUICK, "--num-passes=99999"
    train += ("--set=training.patience=0",)
    metrics = Path("run/metrics.jsonl")
    with (
        Path("log").open("w") as log,
        subprocess.Popen([sys.executable, "-m", "oarlock", *train], stderr=log) as live,
    ):
        try:
            wait_for(metrics.exists, live)
            with metrics.open() as held:
                assert json.loads(held.readline())["pass"] == 1
                assert "another run is using run" in run(*train, "--resume").err
                report = run("report", "run", *QUICK)
            assert report.status == 0, report.err
            passes = len(history())
            wait_for(lambda: len(history()) > passes, live)
        finally:
            live.kill()
