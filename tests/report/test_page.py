import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from helpers import classifier_data, fitted_run, predicted, run, scored, write_table
from systems import ON_WINDOWS

from oarlock.trainer import timing

RUN = "&lt;run" if ON_WINDOWS else "<i>run"  # there a name has no angle brackets
RISKY = "<script>alert(1)</script>"


class Page(HTMLParser):
    def __init__(self, *arguments):
        super().__init__()
        result = run("report", *arguments)
        assert result.status == 0, result.err
        self.tags, self.tables, self.text, self._cell = [], [], "", None
        self.feed(Path("report.html").read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("td", "th"):
            self._cell = ""

    def handle_data(self, data):
        self.text += data
        self._cell = None if self._cell is None else self._cell + data

    def handle_endtag(self, tag):
        if tag in ("td", "th"):
            self.tables[-1][-1].append(self._cell)

    def table(self, corner):
        return next(each for each in self.tables if each[0][0] == corner)

    def count(self, name):
        return sum(tag == name for tag, _ in self.tags)


@pytest.fixture(autouse=True)
def quick_timing(monkeypatch):
    monkeypatch.setattr(timing, "_SECONDS", 0)


def test_runs_are_compared_on_one_page_that_needs_nothing_else(project):
    run("sweep", project, "--set=optimizer.learning_rate=0.001,0.02", "--save-dir=grid")
    page = Page("grid", "--data=test.npz")
    assert page.table("run")[0][:2] == ["run", "best pass"]
    assert ["run", "optimizer.learning_rate"] in (each[0] for each in page.tables)
    assert "grid/001, validation" in page.text and "grid/002, training" in page.text
    layers = {row[0]: row for row in page.table("layer")}
    assert float(layers["conv"][1]) > 0 and float(layers["conv"][3]) > 0 and not layers["pool"][1]
    matrix = [
        [int(cell or 0) for cell in row[1:-1]] for row in page.table("truth \\ predicted")[1:]
    ]
    assert matrix == scored("grid/002")["confusion"]
    assert not page.count("script") and not page.count("link")
    assert not [
        a for _, a in page.tags if "href" in a or not a.get("src", "data:").startswith("data:")
    ]


def test_the_worst_mistakes_are_the_file_s_own_rows_and_stay_text():
    rows = [[n % 2 + n / 1000, RISKY * (n % 3), [f"{RISKY}a", '"b&'][n % 2]] for n in range(200)]
    fitted_run(write_table("t.csv", [["x", RISKY, "y"], *rows]), folder=RUN)
    rows[7][2], rows[3][2] = rows[8][2], "NA"
    write_table("new.csv", [["x", RISKY, "y"], *rows])
    page = Page(RUN, "--data=new.csv")
    header, worst = page.table("where")
    assert header == ["where", "x", RISKY, "truth", "prediction", "cost"]
    assert worst[:4] == ["new.csv:9", "1.007", RISKY, f"{RISKY}a"]
    assert worst[4].startswith(predicted(RUN, "new.csv")[7]["prediction"])
    assert not page.count("script") and not page.count("i")


@pytest.mark.parametrize(("name", "each"), [("lenet", 1), ("autoencoder", 2), ("unet", 3)])
def test_image_models_show_inputs_beside_outputs(name, each):
    run("train", name, "--num-passes=1", "--save-dir=run")
    assert Page("run").count("img") == 24 * each


def test_a_tagger_and_a_language_model():
    Path("a.txt").write_text("The B-NP\ncat I-NP\nsat O\n\nA B-NP\ndog O\n\n" * 20)
    fitted_run("a.txt", passes=1)
    assert "The confusion matrix" in Page("run").text
    run("train", "char_lm", "--set=data.train=a.txt", "--set=data.test=", "--save-dir=text")
    assert "perplexity" in Page("text/model.safetensors").text


def test_a_run_that_has_lost_its_data_and_checkpoints_still_has_curves(project):
    np.savez("train.npz", **classifier_data(30))
    run("train", project, "--save-dir=run", "--num-passes=1", "--set=data.validation=0")
    shutil.rmtree("run/checkpoints")
    Path("test.npz").unlink()
    page = Page("run")
    assert "Name other data with --data" in page.text and page.count("circle")
    assert "name the folder of a run" in run("report", "net.yaml").err


def test_each_target_has_its_own_mistakes_and_a_right_answer_is_none():
    hard = np.random.default_rng(0).choice(["p", "q"], 200)
    rows = [[n % 2 + n / 1000, ["no", "yes"][n % 2], hard[n]] for n in range(200)]
    write_table("t.csv", [["x", "easy", "hard"], *rows])
    fitted_run("t.csv", "--target=easy", "--target=hard", passes=60)
    page = Page("run")
    assert [each[0][:2] for each in page.tables if each[0][0] == "where"] == [["where", "x"]]
    assert all(row[2] != row[3][0] in "pq" for row in page.table("where")[1:])
    write_table("t.csv", [["x", "easy", "hard"], *rows[::-1]])
    assert "t.csv has changed since" in Page("run").text
