import contextlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import CLASSIFIER, CONFORMANCE, ROOT, python, run

from oarlock.configs import examples
from oarlock.graph.graph import Graph
from oarlock.layers.registry import registered_types
from oarlock.proto import read_message

HEAVY_IMPORTS = """
import sys
from oarlock.cli import main
try:
    main(sys.argv[1:])
finally:
    print("imported:", *sorted({"llvmlite", "numba", "numpy"} & set(sys.modules)))
"""


def test_lenet_reaches_its_accuracy():
    assert run("train", "lenet").status == 0
    scores = json.loads(run("test", "runs/lenet", "--json").out)
    assert scores["samples"] == 1000
    assert scores["accuracy"] >= 0.84


def test_the_autoencoder_rebuilds_its_pictures():
    assert run("train", "autoencoder", "--num_passes=2", "--save_dir", "autoencoder").status == 0
    scores = json.loads(run("test", "autoencoder", "--json").out)
    assert scores["rmse"] == pytest.approx((scores["cost"] / 784) ** 0.5, rel=1e-4)
    assert scores["rmse"] < 0.15  # the mean picture gets about 0.3


def test_the_lstm_example_learns_from_rows():
    assert run("train", "lstm", "--num-passes=3").status == 0
    assert json.loads(run("test", "runs/lstm", "--json").out)["accuracy"] > 0.7


def test_the_character_model_beats_guessing_and_gains_from_its_carried_state():
    assert run("train", "char_lm", "--num-passes=1").status == 0
    carried, cut = (
        json.loads(run("test", "runs/char_lm", "--json", *options).out)["perplexity"]
        for options in ([], ["--set=training.prev_batch_state=false"])
    )
    assert carried < cut < 10  # there are 85 characters


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "metric", "least"), [("convnet", "accuracy", 0.7), ("unet", "iou", 0.3)]
)
def test_the_image_examples_learn_in_two_passes(name, metric, least):
    assert run("train", name, "--num-passes=2").status == 0
    assert json.loads(run("test", f"runs/{name}", "--json").out)[metric] > least


def test_help_names_every_example():
    assert [name for name in examples() if name not in run("--help").out] == []


@pytest.mark.parametrize("name", ["lenet", "autoencoder"])
def test_the_examples_are_the_benchmarks_models(name):
    def outline(path):
        nodes = Graph(read_message(path).model).nodes()
        return [(n.config.type, n.spec, n.activation, n.layer.flops) for n in nodes]

    assert outline(examples()[name]) == outline(ROOT / "benchmarks" / "workloads" / f"{name}.yaml")


def test_a_legacy_model_trains_from_its_own_parameters():
    case = CONFORMANCE / "legacy" / "net_lenet"
    options = f"--set=data.train={case / 'inputs.npz'}", f"--init-model-path={case / 'params'}"
    assert run("train", case / "model.protostr", "--save-dir=run", *options).status == 0
    first, *_, last = map(json.loads, Path("run/metrics.jsonl").read_text().splitlines())
    rows = len(np.load(case / "inputs.npz")["label"])
    assert first["cost"] * rows == pytest.approx(np.load(case / "expected.npz")["cost"], rel=1e-4)
    assert last["cost"] < first["cost"]


@pytest.mark.parametrize(
    ("arguments", "status", "imported"),
    [
        (["--help"], 0, ""),
        (["layers", "exconv"], 0, " numpy"),
        (["train", "net.yaml", "--set=model.layers.conv.conv_conf.groups=3"], 2, " numpy"),
        (["train", "net.yaml", "--set=data.test=net.yaml"], 2, " numpy"),
        (["summary", "net.yaml"], 0, " numpy"),
    ],
)
def test_help_and_errors_do_not_wait_for_the_compiler(project, arguments, status, imported):
    result = python("-c", HEAVY_IMPORTS, *arguments)
    assert (result.status, result.out.splitlines()[-1]) == (status, f"imported:{imported}")


def test_summary_lists_shapes_parameters_flops_and_data(project):
    out = run("summary", project).out
    assert re.search(r"conv +exconv +x +4x4x5 +relu +_conv.w0 4x2x3x3.* 76 +2,880", out)
    assert "127 parameters" in out
    assert "160 training, 40 validation, 67 test samples" in out


def test_time_needs_no_data():
    # On some processors a max pool is fused into its convolution, and counted there.
    Path("net.yaml").write_text(CLASSIFIER.replace("pool_type: max", "pool_type: avg"))
    timing = json.loads(run("time", "net.yaml", "--json", "--threads=1").out)
    assert timing["step_ms"] > 0
    assert [layer["name"] for layer in timing["layers"]] == ["conv", "pool", "out", "cost"]
    conv, _, out, cost = (
        each["gflops"] * 1e6 * (each["forward_ms"] + each["backward_ms"]) / 16
        for each in timing["layers"]
    )
    # The convolution reads data, which needs no gradient.
    assert [conv, out, cost] == pytest.approx([2 * 2 * 80 * 18, 3 * 2 * 16 * 3, 0])
    assert timing["sgemm_gflops"] > 0
    sequences = "--set=model.layers.x.sequence=true", "--seq-len=2:9"
    text = run("time", "net.yaml", *sequences).out
    assert "samples a second" in text
    assert "of a large SGEMM" in text


def test_layers_lists_and_explains_every_type():
    overview = run("layers").out
    for name, layer in registered_types().items():
        assert re.search(f"^{name} ", overview, re.MULTILINE)
        assert layer.example in run("layers", name).out
    assert "conv_conf.dilation_y" in run("layers", "exconvt").out
    assert "Default: 0.9." in " ".join(run("layers", "batch_norm").out.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["layers", "exconf"], "Did you mean 'exconv'"),
        (["train", "lennet"], "no such file or example. Did you mean 'lenet'"),
        (["train", "net"], "Did you mean 'net.yaml'"),
        (["train", "nett.yaml"], "no such file. Did you mean 'net.yaml'"),
        (["train", "net.yaml", "--set=data="], "no training data"),
        (["train", "net.yaml", "--device=cuda:999"], "device cuda"),
        (["train", "net.yaml", "--threads=0"], "--threads"),
        (["train", "net.yaml", "--init-model-path=test.npz"], "none of its parameters fits"),
        (["test", "test.npz", "run"], "looks like data"),
        (["checkgrad", "net.yaml", "--checkgrad-eps=nan"], "from 1e-9 to 1"),
        (["time", "net.yaml", "--set=training.batch_size=4e9"], "needs at least 2,9"),
        (["test", "net.yaml"], "is a config, with no weights"),
        (["test", "."], "has no model.safetensors"),
        (["time", "net.yaml", "--seq-len=9:2"], "--seq-len"),
    ],
)
def test_a_mistake_on_the_command_line_exits_2(project, arguments, message):
    status, out, err = run(*arguments)
    assert (status, out) == (2, "")
    assert message in err
    assert not Path("runs").exists()


def test_a_log_gets_plain_lines_and_results_go_to_standard_output(project):
    _, out, err = run("train", project)
    line = r"^pass \d/4: cost .*; validation cost .* s, rate [\d.]+, [\d,]+ samples/s.*\)$"
    assert len(re.findall(line, err, re.MULTILINE)) == 4
    assert not re.search("[\r\x1b]", err)
    assert [line.split(":")[0] for line in out.splitlines()] == ["Model", "Test"]


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="this system has no pseudo-terminals")
def test_a_terminal_gets_a_bar(project):
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "oarlock", "train", project, "--num-passes=1"]
    environment = {
        "TERM": "xterm",
        "PYTHONUTF8": "1",
        "OARLOCK_CACHE_DIR": os.environ["OARLOCK_CACHE_DIR"],
    }
    with subprocess.Popen(
        command, stderr=theirs, stdout=subprocess.DEVNULL, env=environment
    ) as child:
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as screen, contextlib.suppress(OSError):  # noqa: PTH123
            while chunk := screen.read(4096):
                shown += chunk
    assert child.returncode == 0
    assert "━" in shown.decode()
