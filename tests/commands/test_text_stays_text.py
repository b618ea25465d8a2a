"""No lost stream gives a traceback, and no name or cell acts on a terminal or a spreadsheet."""

import contextlib
import csv
import errno
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import run, write_table
from systems import ON_WINDOWS

import oarlock
from oarlock.cli import main
from oarlock.commands.spreadsheets import TableWriter
from oarlock.data.encoders.base import TargetInfo
from oarlock.model.decoding import decode_rows
from oarlock.model.heads import Head
from oarlock.model.prediction_table import kept_apart, side_by_side
from oarlock.system.extras import import_extra

LIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")
WILD = "\x1b[31m\x9b\u202e\x08"
QUICK = "--device=reference", "--num-passes=1"


def train_on(data, column="x", label="b"):
    write_table(data, [[column, "y"], *([n % 2 + n / 99, ["a", label][n % 2]] for n in range(40))])
    results = [
        run("init", data, "-o", "net.yaml"),
        run("train", "net.yaml", "--save-dir=run", *QUICK),
    ]
    assert [each.status for each in results] == [0, 0]
    return results


class Full(io.StringIO):
    def write(self, text):
        raise OSError(errno.ENOSPC, "No space left on device")


def status_of(*arguments):
    with pytest.raises(SystemExit) as end:
        main(list(arguments))
    return end.value.code


@pytest.mark.parametrize(
    "command", ["--help", "layers", "predict run t.csv --device=reference", "summary run"]
)
def test_a_full_standard_output_gives_a_message(command, capsys):
    train_on("t.csv")
    with contextlib.redirect_stdout(Full()):
        assert status_of(*command.split()) == 1
    error = capsys.readouterr().err
    assert error == "error: cannot write to standard output: No space left on device.\n"


def test_work_is_not_lost_with_its_log():
    train_on("t.csv")
    with contextlib.redirect_stderr(Full()):
        assert status_of("train", "net.yaml", "--save-dir=quiet", *QUICK) == 0
        with contextlib.redirect_stdout(Full()):
            assert status_of("edit", "quiet", "-o", "edited.safetensors") == 1
    assert Path("edited.safetensors").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux")
@pytest.mark.parametrize(
    ("redirection", "reason"),
    [(">/dev/full", "No space left on device"), (">&- <&-", "it is closed"), (">&- 2>&-", None)],
)
def test_nothing_is_left_to_fail_at_exit(redirection, reason):
    command = ["sh", "-c", f'"$0" -m oarlock --version {redirection}', sys.executable]
    done = subprocess.run(command, capture_output=True, text=True)
    wanted = f"error: cannot write to standard output: {reason}.\n" if reason else ""
    assert (done.returncode, done.stderr) == (1, wanted)


def test_a_reader_that_has_had_enough_ends_predict_quietly(capsys):
    train_on("t.csv")
    Path("long.csv").write_text("x\n" + "0.5\n" * 9000 + "no number\n")
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe, contextlib.redirect_stdout(pipe):
        assert status_of("predict", "run", "long.csv", "--device=reference") == 1
    assert capsys.readouterr().err == ""


def test_control_characters_are_shown_as_escapes_by_every_command():
    data = "t\x9b\u202e.csv" if ON_WINDOWS else f"t{WILD}.csv"  # there a name has no ESC
    results = train_on(data, f"x{WILD}x", f"b{WILD}\rb")
    layers = [{"name": f"in{WILD}\nnext", "type": "data", "size": 2}, {"type": "fc", "size": 2}]
    Path("wild.yaml").write_text(f"layers: {json.dumps(layers)}")
    results += [
        run("init", data),
        run("test", "run", data, "--device=reference"),
        run("predict", "run", data, "--device=reference"),
        run("predict", "run", f"no{WILD}.csv"),
        run("edit", "wild.yaml"),
        run("summary", "wild.yaml", "--graph=net.svg"),
        run("summary", "wild.yaml", "--graph=net.dot"),
    ]
    assert run("report", "run", "--device=reference").status == 0
    pages = [Path(name).read_bytes().decode() for name in ("report.html", "net.svg", "net.dot")]
    for text in (*(each.out + each.err for each in results), *pages):
        assert not LIVE.search(text)
    assert r"in\x1b[31m\x9b\u202e\x08\nnext  data" in results[-1].out
    assert r"in\x1b[31m" in "".join(ElementTree.fromstring(pages[1]).itertext())
    Path("printed.yaml").write_text(results[2].out, "utf-8")
    assert run("summary", "printed.yaml").status == 0


def written(cells, separator):
    stream = io.StringIO()
    table = TableWriter(stream, separator)
    table.write_titles([cells[0], "n"])
    table.write_columns([cells, ["1"] * len(cells)])
    return stream.getvalue()


def parsed(text, separator):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("sign", ["=", "+", "-", "@", "\uff1d", "-2+"])
def test_no_formula_is_live_under_any_separator(separator, sign):
    starts = [
        "",
        " ",
        "\t",
        "\0",
        "a;",
        "a,",
        "a\t",
        "a\r",
        "a\n",
        "a\r\n",
        'a;"',
        'a,"',
        "a; ",
        "-1;",
    ]
    for cell in (f"{start}{sign}cmd()" for start in starts):
        text = written([cell], separator)
        assert len(parsed(text, separator)) == 2
        for assumed in ",;\t":
            found = [each for row in parsed(text, assumed) for each in row]
            assert not any(each.lstrip().startswith(sign) for each in found), (cell, assumed)


def test_a_nul_is_left_out():
    assert written(["a\0b"], ",") == "ab,n\nab,1\n"


@pytest.mark.parametrize("separator", [",", "\t"])
def test_ordinary_text_and_numbers_stay_as_they_are(separator):
    cells = ["-2.5", "+1", "-1e-05", "-1,5", "-", "a=b", "1;-2;-3", "a - b; c", "me@x.org", "a\rb"]
    assert [row[0] for row in parsed(written(cells, separator), separator)[1:]] == cells


def titles(*heads, top_k=None):
    values = np.array([[0.25, 0.75]])
    return list(side_by_side((head, decode_rows(head, values, top_k)) for head in heads))


def test_each_further_target_s_columns_say_whose_they_are():
    colour = Head("a", "classes", "colour", TargetInfo(["colour"], ["red", "blue"]))
    size = Head("b", "classes", "size", TargetInfo(["size"], ["big", "red"]))
    place = Head("c", "numbers", "x", TargetInfo(["x", "y"]))
    assert titles(colour, size, place) == [
        *("prediction", "probability_red", "probability_blue"),
        *("prediction_size", "probability_big_size", "probability_red_size"),
        *("prediction_x", "prediction_y"),
    ]
    assert titles(place, colour, top_k=2)[2:] == [
        *("prediction_colour", "probability_colour", "prediction_2_colour", "probability_2_colour")
    ]
    assert titles(colour, Head("d", "layer", "variance"))[3:] == ["variance_1", "variance_2"]
    flags = Head("e", "flags", "cat", TargetInfo(["cat", "dog"], ["cat", "dog"]))
    assert titles(colour, flags)[3:] == ["prediction_labels", "probability_cat", "probability_dog"]


def test_a_lone_flag_s_probability_is_that_of_1():
    found = decode_rows(Head("a", "flags", "y"), np.array([[0.75]]), None)
    texts = {title: column.texts() for title, column in found.items()}
    assert texts == {"prediction": ["1"], "probability_1": ["0.75"]}


def test_kept_columns_give_way_and_none_is_lost():
    kept = {"prediction": ["old"], "prediction_given": ["older"]}
    assert kept_apart(kept, ["prediction"]) == {
        "prediction_given_given": ["old"],
        "prediction_given": ["older"],
    }


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("raise ImportError('multiarray failed')", "fails to load: ImportError: multiarray failed"),
        ("raise ValueError('dtype size changed')", "fails to load: ValueError: dtype size changed"),
        ("import what_it_needs", "fails to load: .* 'what_it_needs'"),
        (None, r'needs an extra. Install it: pip install "oarlock\[some\]"'),
    ],
)
def test_an_extra_that_fails_to_load_gives_its_reason(source, message, monkeypatch):
    if source:
        Path("some_extra.py").write_text(source)
    monkeypatch.syspath_prepend(Path.cwd())
    with pytest.raises(oarlock.Error, match=message):
        import_extra("some_extra.part", "some", "this")
