"""The kernels compile for a GPU, with the compiler's wheels alone, and their cache is sound."""

import re
import struct
import sys
from importlib import metadata
from pathlib import Path

import pytest
from simulated_gpu import KERNELS

from oarlock.errors import Error
from oarlock.kernels.cuda import binaries, libraries
from oarlock.kernels.cuda.launch import FORMATS
from oarlock.kernels.cuda.native import compiler
from oarlock.kernels.cuda.native.arguments import kinds_of

ELF = b"\x7fELF"


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_compiles_for_sm_90(name):
    ptx = compiler.to_ptx(KERNELS[name], 90)
    assert ".target sm_90" in ptx
    assert ".f64" not in ptx, "a literal has widened some arithmetic"
    assert ".local" not in ptx and ".extern" not in ptx
    declared = re.findall(r"\.param \.(\w+)", ptx.partition(".entry")[2].partition(")")[0])
    packed = "".join(FORMATS[kind] for kind in kinds_of(KERNELS[name]))
    assert declared == [f"{'f' if c == 'f' else 'u'}{8 * struct.calcsize(c)}" for c in packed]
    cubin = compiler.to_cubin(ptx, 90)
    assert cubin.startswith(ELF) and compiler.entry_name(ptx).encode() in cubin


@pytest.mark.parametrize("library", ["cudart", "nvvm", "nvrtc", "nvJitLink"])
def test_the_compiler_comes_from_its_wheels(library):
    from cuda import pathfinder

    compiler.to_cubin(compiler.to_ptx(KERNELS["matrix.clear"], 90), 90)
    assert "site-packages" in pathfinder.load_nvidia_dynamic_lib(library).abs_path


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OARLOCK_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_kernel_is_compiled_once_for_each_kind_of_gpu_and_again_if_damaged(cache, monkeypatch):
    compiled, to_ptx = [], compiler.to_ptx
    monkeypatch.setattr(compiler, "to_ptx", lambda k, sm: compiled.append(sm) or to_ptx(k, sm))
    first, again, older = (binaries.binary_of(KERNELS["matrix.clear"], sm) for sm in (90, 90, 75))
    assert compiled == [90, 75] and first == again and first.cubin != older.cubin
    (file,) = cache.glob("*sm90/*")
    file.write_bytes(file.read_bytes()[:-1])
    assert binaries.binary_of(KERNELS["matrix.clear"], 90).cubin.startswith(ELF)
    assert compiled == [90, 75, 90]


def test_a_cache_that_cannot_be_written_costs_a_warning(cache, caplog):
    cache.write_text("not a folder")
    assert binaries.binary_of(KERNELS["matrix.clear"], 90).cubin.startswith(ELF)
    assert "Set OARLOCK_CACHE_DIR" in caplog.text


def test_a_gpu_that_the_compiler_does_not_know_is_named(cache):
    with pytest.raises(Error, match=r"(?s)matrix.clear for this GPU \(sm_990\).*pip install"):
        binaries.binary_of(KERNELS["matrix.clear"], 990)


@pytest.mark.skipif(sys.platform == "darwin", reason="CUDA has no wheels for macOS")
def test_the_wheels_of_cuda_12_are_loaded_before_any_others_can_be(monkeypatch):
    loaded = []
    monkeypatch.setattr(libraries.ctypes, "CDLL", lambda path: loaded.append(Path(path).name))
    libraries.load_cuda_12.__wrapped__()
    assert loaded[0] in ("libnvJitLink.so.12", "nvJitLink_120_0.dll")
    assert {"libnvrtc.so.12", "nvrtc64_120_0.dll"} & set(loaded)


def test_windows_libraries_are_loaded_each_after_those_that_it_needs(monkeypatch):
    needed = ["nvJitLink_120_0.dll", "nvrtc-builtins64_129.dll", "nvrtc64_120_0.dll"]
    needed += ["cudart64_12.dll", "cublasLt64_12.dll", "cublas64_12.dll"]
    files = [metadata.PackagePath("bin", name) for name in [*needed[::-1], "nvrtc64_120_0.alt.dll"]]
    loaded = []
    monkeypatch.setattr(metadata, "files", lambda wheel: files)
    monkeypatch.setattr(metadata.PackagePath, "locate", lambda file: file.name)
    monkeypatch.setattr(libraries.ctypes, "CDLL", loaded.append)
    libraries.load_cuda_12.__wrapped__()
    assert loaded == needed
