"""Training where the machine is not as it should be."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import CLASSIFIER, ROOT, classifier_data, parse, python

import oarlock
from oarlock.system import resources

LINE = """
layers:
  - {name: x, type: data, size: 2}
  - {name: out, type: fc, size: 1}
  - {name: y, type: data}
  - {type: square_error, inputs: [out, y]}
"""
TRAIN = "-m", "oarlock", "train", "line.yaml", "--set=data.train=line.npz", "--num-passes=1"


def write_line():
    Path("line.yaml").write_text(LINE)
    np.savez("line.npz", x=np.ones((8, 2)), y=np.ones(8))


@pytest.mark.slow
def test_four_cold_starts_at_once_and_a_fifth_after():
    write_line()
    environment = os.environ | {"OARLOCK_CACHE_DIR": "cache"}
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: python(*TRAIN, env=environment), range(4)))
    results.append(python(*TRAIN, env=environment))
    assert [each.status for each in results] == [0] * 5 and "Compiling" not in results[4].err
    models = [file.read_bytes() for file in Path("runs").glob("*/model.safetensors")]
    assert len(models) == 5 and len(set(models)) == 1


@pytest.mark.skipif(os.name != "posix", reason="it needs file modes")
def test_a_read_only_install_and_no_home(tmp_path):
    command = [sys.executable, *TRAIN]
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("root writes anywhere, and there is no setpriv to give that up")
        command = [shutil.which("setpriv"), "--bounding-set=-dac_override", *command]
    shutil.copytree(ROOT, "oarlock", ignore=shutil.ignore_patterns(".*", "build", "tests", "runs"))
    write_line()
    Path("run").mkdir()
    before = set(Path().rglob("*"))
    for path in {Path(), *before} - {Path("run")}:
        path.chmod(0o555)

    def train(folder):
        environment = {"HOME": str(tmp_path / "gone"), "PYTHONPATH": str(tmp_path)}
        options = {"env": environment, "capture_output": True, "text": True}
        return subprocess.run([*command, f"--save-dir={folder}"], **options)

    done, refused = train("run"), train("oarlock")
    assert done.returncode == 0 and "cannot keep kernels" in done.stderr, done.stderr
    assert all(path.parts[0] == "run" for path in set(Path().rglob("*")) - before)
    assert refused.returncode == 2 and "to oarlock: Permission denied" in refused.stderr


def trained(_=None):
    trainer = oarlock.Trainer(parse(CLASSIFIER), threads=2, training={"batch_size": 400})
    return trainer.train(classifier_data(1000))[-1]["cost"]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_training_in_two_threads_and_after_a_fork():
    alone = trained()
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(trained, range(2))) == [alone] * 2
    if hasattr(os, "fork"):
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map_async(trained, range(2)).get(timeout=120) == [alone] * 2


@pytest.mark.parametrize(
    ("own", "files"),
    [
        (
            "0::/a/b",
            {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000", "a/b/memory.max": "5000"},
        ),
        (
            "4:cpu,cpuacct:/a\n3:memory:/a",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "300000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "cpu,cpuacct/a/cpu.cfs_quota_us": "-1",
                "memory/a/memory.limit_in_bytes": "5000",
            },
        ),
    ],
)
@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="it needs Linux")
def test_a_container_s_limits_are_followed(own, files, monkeypatch):
    for name, text in (files | {"own": own}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.setattr(resources, "_CGROUPS", Path())
    monkeypatch.setattr(resources, "_OWN_CGROUPS", Path("own"))
    monkeypatch.setattr(resources, "usable_cores", lambda: frozenset(range(64)))
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert (resources.available_cores(), resources.available_memory.__wrapped__()) == (3, 5000)
