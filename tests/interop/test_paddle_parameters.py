import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from helpers import CONFORMANCE

import oarlock

CASE = CONFORMANCE / "legacy" / "net_lenet"
FILE = Path("params/_prob.wbias")


@pytest.fixture(autouse=True)
def copied_parameters(in_scratch_folder):
    shutil.copytree(CASE / "params", "params")


def load(parameters="params"):
    return oarlock.load(CASE / "model.protostr", parameters)


def test_a_double_precision_file_in_a_checkpoint_folder():
    FILE.write_bytes(struct.pack("<iIQ", 0, 8, 10) + np.arange(10.0).tobytes())
    Path("params/done").write_text("ok")
    assert load().parameters[FILE.name].value.tolist() == list(range(10))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a PaddlePaddle v1 parameter file"),
        (struct.pack("<iIQ", 0, 4, 10) + bytes(39), "promises 40 bytes of values, and 39 follow"),
        (struct.pack("<iIQ", 0, 4, 9) + bytes(36), r"is \[10\], but the array is \[9\]"),
    ],
)
def test_a_bad_file(content, message):
    FILE.write_bytes(content)
    with pytest.raises(oarlock.DataError, match=message):
        load()


def test_a_missing_parameter_is_never_skipped():
    FILE.unlink()
    with pytest.raises(oarlock.DataError, match=f"no values for '{FILE.name}'"):
        load()


def test_a_truncated_tar():
    Path("cut.tar").write_bytes((CASE / "params.tar").read_bytes()[:3000])
    with pytest.raises(oarlock.DataError, match=r"cut\.tar"):
        load("cut.tar")
