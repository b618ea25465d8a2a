"""What setup.cfg lets pip choose. `make compatibility` tries it with pip itself."""

import configparser

import pytest
from helpers import ROOT
from packaging.requirements import Requirement

LINUX = {"sys_platform": "linux", "platform_machine": "x86_64", "python_version": "3.13"}
INTEL_MAC = {"sys_platform": "darwin", "platform_machine": "x86_64"}
APPLE_MAC = {"sys_platform": "darwin", "platform_machine": "arm64"}


def wanted_on(system, extra):
    settings = configparser.ConfigParser()
    settings.read(ROOT / "setup.cfg")
    text = settings["options"]["install_requires"]
    text += settings["options.extras_require"].get(extra, "")
    wanted = [Requirement(line) for line in text.splitlines() if line]
    return [each for each in wanted if not each.marker or each.marker.evaluate(system)]


def admits(extra, system, name, version):
    return all(version in each.specifier for each in wanted_on(system, extra) if each.name == name)


@pytest.mark.parametrize(
    ("extra", "system", "name", "bad", "good"),
    [
        ("", INTEL_MAC, "numba", "0.63.0", "0.62.1"),  # it has no wheel
        ("", LINUX, "safetensors", "0.4.3", "0.4.5"),  # it damages a file with no tensors
        ("", LINUX, "threadpoolctl", "3.4.0", "3.5.0"),  # it does not find NumPy 2's BLAS
        ("cuda", LINUX, "numpy", "2.5.0", "2.4.6"),  # numba-cuda compiles nothing with it
        ("dev", LINUX, "numpy", "2.5.0", "2.4.6"),
        ("tensorboard", LINUX, "tensorboardX", "2.6.2", "2.6.2.2"),  # it was withdrawn
    ],
)
def test_a_release_that_does_not_work_is_shut_out(extra, system, name, bad, good):
    assert not admits(extra, system, name, bad)
    assert admits(extra, system, name, good)


def test_the_caps_hold_only_where_they_are_needed():
    assert admits("", APPLE_MAC, "numba", "0.63.0")
    assert admits("dev", LINUX | {"python_version": "3.15"}, "numpy", "2.5.0")


def test_an_intel_mac_has_no_line_that_leads_pip_to_numba_s_source():
    assert [each.name for each in wanted_on(INTEL_MAC, "")].count("numba") == 1


@pytest.mark.parametrize(("python", "has_wheel"), [("3.14", True), ("3.15", False)])
def test_onnxruntime_is_asked_for_only_where_it_has_a_wheel(python, has_wheel):
    wanted = wanted_on(LINUX | {"python_version": python}, "onnx")
    assert ("onnxruntime" in [each.name for each in wanted]) == has_wheel
