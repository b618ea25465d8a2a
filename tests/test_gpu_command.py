"""benchmarks/gpu.py, with no GPU, no PyTorch and no timing."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, python
from training_checks import training_checks

from oarlock.errors import Error
from oarlock.kernels.cpu.augment import CpuAugment
from oarlock.kernels.cpu.update import CpuUpdate

SOME = "--only", "net_lenet", "layers/maxid", "layers/norm/1", "layers/prelu/1", "activations/sqrt"
FAULTS = """
import os
from oarlock.kernels.reference import ReferenceKernels
from oarlock.kernels.reference.channels import ChannelKernels
from oarlock.kernels.reference.pool import PoolKernels

def spoil(family, name, fault):
    plain = getattr(family, name)

    def spoiled(self, x, *others):
        (fault if x.dtype == "float32" else plain)(self, x, *others)

    setattr(family, name, spoiled)

def bad_address(*given):
    ReferenceKernels.zeros = bad_address
    print("a word from the driver", flush=True)
    raise RuntimeError("illegal address")

"""


def command(*options):
    """Modules in the current folder come first."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path.cwd()), *sys.path])}
    return python(ROOT / "benchmarks" / "gpu.py", *options, env=environment)


def checked(fault=None):
    if fault:
        Path("sitecustomize.py").write_text(FAULTS + fault)
    result = command("--device=reference", "--parts=checks", *SOME)
    lines = result.out.splitlines()
    return result, [line.split()[1][:-1] for line in lines if line.startswith("FAILED")]


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "1")
    module = importlib.import_module("gpu")
    monkeypatch.setattr(module, "apart", lambda function, device: function(device))
    return module


def test_a_right_back_end_passes():
    result, failed = checked()
    assert (result.status, failed) == (0, []), result
    for row in ("conformance | 1 of 1", "layers | 5 of 5", "activations | 1 of 1"):
        assert row in result.out


def test_wrong_results_fail_and_hide_no_others():
    result, failed = checked(
        "spoil(PoolKernels, 'max_backward', lambda self, dy, winners, dx, window: None)\n"
        "spoil(ChannelKernels, 'response_backward', lambda self, x, response, dy, dx: None)\n"
    )
    assert (result.status, failed) == (1, ["conformance/legacy/net_lenet", "layers/norm/1"])
    assert "layers | 4 of 5" in result.out and "activations | 1 of 1" in result.out


@pytest.mark.parametrize(
    ("fault", "message"),
    [("bad_address", "illegal address"), ("lambda *given: os._exit(9)", "ended with status 9")],
)
def test_a_case_that_ruins_its_process_hides_no_others(fault, message):
    result, failed = checked(f"spoil(ChannelKernels, 'response', {fault})")
    assert (result.status, failed) == (1, ["layers/norm/1"]) and message in result.out
    assert "layers | 4 of 5" in result.out and "activations | 1 of 1" in result.out


@pytest.mark.parametrize(
    ("ratios", "status", "marked"),
    [
        ({"mlp": 1.01, "resnet20": 0.5}, 0, []),
        ({"mlp": 1, "resnet20": 0.5}, 1, ["`mlp`"]),
        ({"mlp": 2, "resnet20": 0.49}, 1, ["`resnet20`"]),
        ({"mlp": None, "resnet20": 2}, 1, ["`mlp`"]),
    ],
)
def test_the_targets_set_the_status(gpu, monkeypatch, capsys, ratios, status, marked):
    def run(script, *given, python=None):
        ratio = ratios[given[script == "oarlock_side.py"]]
        if ratio is None:
            raise subprocess.CalledProcessError(1, ["python", script])
        return {"ms": 1, "best_ms": ratio}

    monkeypatch.setattr(gpu, "run", run)
    monkeypatch.setattr(gpu, "peer_version", lambda device, python: "a peer")
    monkeypatch.setattr(sys, "argv", ["", "--device=cpu", "--parts=speed", "--workloads", *ratios])
    assert gpu.main() == status
    rows = [line for line in capsys.readouterr().out.splitlines() if line.startswith("| `")]
    assert len(rows) == 2 and [row.split()[1] for row in rows if "**" in row] == marked


def test_it_says_that_there_is_no_gpu():
    Path("cupy.py").write_text("raise ModuleNotFoundError('no CuPy', name='cupy')")
    result = command()
    assert (result.status, result.out) == (2, "")
    assert result.err.startswith("error: the device cuda needs") and "Traceback" not in result.err


def test_it_says_what_pytorch_lacks(gpu):
    Path("torch.py").write_text("raise ImportError")
    for program in (sys.executable, "no-such-python"):
        with pytest.raises(Error, match=r"need PyTorch.*--parts checks"):
            gpu.peer_version("cuda:0", program)
    Path("torch.py").write_text(
        "__version__ = '2.0'\nclass version: cuda = None\nclass cuda: is_available = bool"
    )
    with pytest.raises(Error, match=r"PyTorch 2\.0 was built without CUDA"):
        gpu.peer_version("cuda:0", sys.executable)


@pytest.mark.parametrize(
    ("family", "kernel", "culprit"),
    [
        (CpuUpdate, "step", "adam"),
        (CpuUpdate, "blend", "accumulation"),
        (CpuAugment, "warp", "augmentation"),
    ],
)
def test_the_training_checks_pass_and_can_fail(monkeypatch, family, kernel, culprit):
    check = dict(training_checks("cpu"))[f"training/{culprit}"]
    check()
    monkeypatch.setattr(family, kernel, lambda *given: None)
    with pytest.raises(AssertionError):
        check()
