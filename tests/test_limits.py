"""What is too large is refused by name, and no name in a file becomes a path."""

import gzip
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from helpers import fitted_run, run, write_table
from remote_kernels import RemoteKernels

import oarlock
from oarlock import nn
from oarlock.data import lines
from oarlock.system import resources

DATA = "{name: x, type: data, size: 40000}"
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
HUGE = ", ".join([DATA, *["{type: fc, size: 40000}"] * 900, "{type: sum_cost}"])


def refusal(*arguments):
    result = run(*arguments)
    assert result.status == 2, result.err
    return result.err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * (17 << 20), "larger than 16 MB"),
        ("layers: " + "[" * 65 + "]" * 65, "The limit is 64 levels"),
        (LAUGHS, "aliases repeat more than 4,000,000 characters"),
        (f"layers: [{DATA}, {{type: flatten, repeat: 4000000000}}]", "10,000 layers"),
        (f"layers: [{DATA}, &a {{type: flatten}}{', *a' * 10000}]", "the limit is 10,000"),
    ],
    ids=["size", "nesting", "aliases", "repeat", "layers"],
)
def test_configs(text, message):
    Path("net.yaml").write_text(text)
    assert message in refusal("summary", "net.yaml")


def test_a_model_that_is_too_big_is_refused_with_an_estimate():
    Path("net.yaml").write_text(f"layers: [{HUGE}]")
    np.savez("train.npz", x=np.ones((2, 40000)))
    for command in (["train", "--set=data.train=train.npz"], ["time"], ["checkgrad"]):
        assert "GB of memory, and there are" in refusal(*command, "net.yaml")
    with pytest.raises(oarlock.ConfigError, match=r"layer 'fc1'.*needs at least 11,520.3 GB"):
        oarlock.load("net.yaml")


def test_so_are_a_batch_and_arrays_that_are_too_big(project, monkeypatch):
    monkeypatch.setattr(resources, "available_memory", lambda: 50_000)
    assert "train.npz: its arrays need" in refusal("train", project)
    with pytest.raises(oarlock.DataError, match="the 200 rows of layer 'fc1', this batch needs"):
        nn.build(nn.fc(nn.data("x", size=1), size=100)).forward({"x": np.ones(200)})


def test_a_batch_on_a_device_is_not_held_to_the_host_s_memory(project, monkeypatch):
    monkeypatch.setattr("oarlock.kernels.cuda.open_gpu", lambda *_: RemoteKernels())
    monkeypatch.setattr(resources, "available_memory", lambda: 100_000)  # the data fits
    train = "train", project, "--set=training.batch_size=160", "--num-passes=1"
    assert "a step on 160 rows needs" in refusal(*train)
    assert run(*train, "--device=cuda").status == 0


def test_headers_that_promise_too_much(project):
    Path("images").write_bytes(gzip.compress(struct.pack(">HBB3I", 0, 8, 3, *[1 << 20] * 3)))
    assert "its header promises" in refusal("train", project, "--set=data.train=images")
    with Path("big.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", 150_000_000) + b"{")
        file.truncate(200_000_000)
    assert "header is larger than the limit" in refusal("summary", "big.safetensors")


def test_a_line_and_an_image(monkeypatch):
    def part(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = part(b"IHDR", struct.pack(">IIBBBBB", 60_000, 60_000, 8, 0, 0, 0, 0))
    for name in ("set/a/1.png", "set/b/1.png"):
        Path(name).parent.mkdir(parents=True)
        Path(name).write_bytes(b"\x89PNG\r\n\x1a\n" + header + part(b"IDAT", b""))
    assert "1.png: it has more than 178,956,970 pixels" in refusal("init", "set")
    monkeypatch.setattr(lines, "LONGEST_LINE", 1 << 20)
    Path("long.csv").write_text("a,b\n1,2\n" + "x" * (2 << 20))
    assert "long.csv:3: this line is longer than the limit" in refusal("init", "long.csv")


def test_no_name_in_a_file_becomes_a_path():
    rows = [[n % 7, ["../../a", "/b", "c\\d"][n % 3]] for n in range(60)]
    fitted_run(write_table("t.csv", [["../x", "../y"], *rows]), passes=1)
    assert run("predict", "run", "t.csv", "-o", "out.csv").status == 0
    options = (
        "--set=training.best_by=accuracy",
        "--set=data.missing_values=../e,/f",
        "--num-passes=1",
    )
    assert run("sweep", "net.yaml", "--save-dir=grid", *options).status == 0
    fixed = {"config.yaml", "metrics.jsonl", "model.safetensors", "checkpoints", "sweep.json"}
    fixed |= {"t.csv", "net.yaml", "out.csv", "run", "grid", "001", "002", "pass-00001.safetensors"}
    fixed |= {"refit.safetensors", "validated.safetensors"}
    assert {path.name for path in Path().rglob("*")} == fixed
