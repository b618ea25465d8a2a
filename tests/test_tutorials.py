"""The tutorials run as they are written, and print, write and score what they show."""

import shutil
from pathlib import Path

import pytest
import yaml
from helpers import ROOT, fitted_run, require_onnxruntime
from transcripts import blocks, check_command, check_transcript

PAGE = (ROOT / "docs" / "tutorials.md").read_text("utf-8")


def check_config(shown):
    """Holds each section that is shown to the file that the first line names."""
    name = shown.partition("\n")[0].removeprefix("# ")
    written = yaml.safe_load(Path(name).read_text())
    for section, fields in yaml.safe_load(shown).items():
        assert without_lists_of_one(written[section]) == without_lists_of_one(fields)


def without_lists_of_one(value):
    """The value with [x] as x, since a config means the same by both."""
    if isinstance(value, dict):
        return {key: without_lists_of_one(each) for key, each in value.items()}
    if not isinstance(value, list):
        return value
    items = [without_lists_of_one(each) for each in value]
    return items[0] if len(items) == 1 else items


@pytest.mark.parametrize(
    ("title", "models"),
    [
        *(("A table", 1), ("Images", 1), ("Text", 1), ("Series", 2)),
        *(("From one text to another", 1), ("A language model", 0)),
    ],
)
def test_a_tutorial_is_true(title, models):
    shutil.copytree(ROOT / "configs", "configs")
    earlier, _, rest = PAGE.partition(f"\n## {title}\n")
    for kind, code in blocks(earlier):
        if kind == "python":  # a tutorial may use the files of an earlier one
            exec(code, {})

    scores = configs = 0
    for kind, text in blocks(rest.partition("\n## ")[0]):
        if kind == "python":
            exec(text, {})
        elif kind == "yaml":
            check_config(text)
            configs += 1
        else:
            scores += check_transcript(text)
    assert scores == configs == models
    if Path("roman-run").exists():  # another page goes on from this tutorial
        assert check_transcript(
            dict(blocks((ROOT / "docs" / "int8.md").read_text("utf-8")))["console"]
        )


def test_the_first_tutorial_s_model_exports_as_the_docs_show():
    require_onnxruntime()
    shutil.copytree(ROOT / "configs", "configs")
    exec(blocks(PAGE)[0][1], {})
    fitted_run("known.csv", "--target=species", passes=5, folder="penguin-run")
    shown = dict(blocks((ROOT / "docs" / "export.md").read_text("utf-8")))
    check_command(shown["sh"].splitlines()[-1], shown["text"].replace("2e-07", "..."))
    exec(shown["python"], {})
