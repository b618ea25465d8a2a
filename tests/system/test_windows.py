"""Windows' shells, streams and system calls, imitated so that the tests run anywhere."""

import contextlib
import ctypes
import errno
import io
import os
import select
import shlex
import signal
import sys
import types
from pathlib import Path

import click.core
import pytest
from helpers import run, write_table
from served import stored

from oarlock.cli import main
from oarlock.commands import options
from oarlock.errors import DataError, Error
from oarlock.interop.huggingface.files import ModelFiles
from oarlock.kernels.cpu import loader
from oarlock.system import cores, files, pipes, read_files, resources, windows
from oarlock.system.shells import expanded, quoted
from oarlock.system.stop_signals import stop_signals


@pytest.fixture
def kernel32(monkeypatch):
    """A stand-in for Windows, to which a test gives the calls that it needs."""
    calls = types.SimpleNamespace()
    monkeypatch.setattr(windows, "IS_WINDOWS", True)
    monkeypatch.setattr(windows, "_kernel32", lambda: calls)
    monkeypatch.setattr(windows, "_handle", int)
    return calls


def status_of(*arguments):
    with pytest.raises(SystemExit) as end:
        main(*arguments)
    return end.value.code


def test_a_star_reaches_the_command_as_it_was_typed(monkeypatch):
    Path("a.csv").touch()
    monkeypatch.setattr(click.core, "os", types.SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["oarlock", "edit", "lenet", "--freeze", "*", "-o", "f.yaml"])
    assert status_of() == 0 and "is_static" in Path("f.yaml").read_text()


def test_paths_expand_themselves():
    for name in ("run-2", "run-1", "run-[1]"):
        Path(name).mkdir()
    found = expanded(map(Path, ["run-?", "run-[1]", "none-*"]))
    assert list(map(str, found)) == ["run-1", "run-2", "run-[1]", "none-*"]
    assert "run-1" in run("report", "run-?").err
    assert options.PATH.convert("~/data.csv", None, None) == Path.home() / "data.csv"


def test_a_config_or_a_model_may_be_in_the_home_folder(project, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(Path.cwd()))
    assert run("train", "~/net.yaml", "--save-dir=~/run", "--num-passes=1").status == 0
    assert run("test", "~/run").status == 0 and Path("run").is_dir()


@pytest.mark.parametrize(
    ("word", "wanted"),
    [(Path("conf", "né.yaml"), "conf/né.yaml"), ("R&D (new)", '"R&D (new)"'), ("it's", '"it\'s"')],
)
def test_a_printed_command_is_quoted_alike_for_every_shell(word, wanted):
    assert quoted(word) == wanted and shlex.split(wanted) == [Path(word).as_posix()]


def test_what_acts_within_double_quotes_is_quoted_for_the_system(monkeypatch):
    for is_windows, wanted in [(False, "'$5 each'"), (True, '"$5 each"')]:
        monkeypatch.setattr(windows, "IS_WINDOWS", is_windows)
        assert quoted("$5 each") == wanted


def test_a_redirected_config_is_utf_8_whatever_the_code_page():
    write_table("t.csv", [["重量", "y"], *([n % 2 + n / 99, "ab"[n % 2]] for n in range(40))])
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\r\n")
    with contextlib.redirect_stdout(stream):
        assert status_of(["init", "t.csv"]) == 0
    written = stream.buffer.getvalue()
    assert "重量".encode() in written and b"\r" not in written


def test_a_closed_pipe_ends_a_command_quietly(capsys):
    class Closed(io.StringIO):
        def write(self, text):
            raise OSError(errno.EINVAL, "Invalid argument")

    with contextlib.redirect_stdout(Closed()):
        assert status_of(["summary", str(stored("table"))]) == 1
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("name", "number", "wanted"),
    [(".", errno.EACCES, "this is a folder"), ("*.csv", errno.EINVAL, "there is no such file")],
)
def test_what_cannot_be_opened_is_named_for_what_it_is(monkeypatch, name, number, wanted):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    with monkeypatch.context() as patch, pytest.raises(Error, match=wanted):
        patch.setattr(Path, "open", refuse)
        files.read_bytes(Path(name))


def test_files_with_no_number_are_known_by_their_paths(monkeypatch):
    monkeypatch.setattr(read_files, "_status", lambda _: types.SimpleNamespace(st_dev=1, st_ino=0))
    first, same, other = map(read_files.identity, [Path("a"), Path("a").absolute(), Path("b")])
    assert first == same != other


@pytest.mark.parametrize("name", ["/secret", "C:secret", r"..\secret", r"\\host\share\secret"])
def test_a_model_names_no_file_outside_itself(name):
    with pytest.raises(DataError, match="outside itself"):
        ModelFiles(Path()).find(name)


def test_ctrl_break_is_a_request_to_stop(monkeypatch):
    monkeypatch.setattr(signal, "SIGBREAK", 21, raising=False)
    assert 21 in stop_signals()


def test_a_pipe_is_a_stream_though_it_says_that_it_can_seek():
    reader, writer = os.pipe()
    pipe = types.SimpleNamespace(fileno=lambda: reader, seekable=lambda: True)
    assert pipes.is_stream(pipe) and not pipes.is_stream(io.BytesIO())
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize(
    ("is_open", "waiting", "wanted"), [(1, 0, True), (1, 5, False), (0, 0, False)]
)
def test_a_pipe_is_silent_while_it_is_open_and_empty(
    kernel32, monkeypatch, is_open, waiting, wanted
):
    def no_socket(*_):
        raise OSError(errno.ENOTSOCK, "not a socket")

    def peek(handle, buffer, size, read, available, left):
        available.contents.value = waiting
        return is_open

    monkeypatch.setattr(select, "select", no_socket)
    kernel32.PeekNamedPipe = peek
    pipe = types.SimpleNamespace(fileno=lambda: 0, isatty=lambda: False)
    assert pipes.is_silent(pipe, seconds=0) == wanted


def test_the_installed_memory_is_the_limit(kernel32):
    kernel32.GlobalMemoryStatusEx = lambda status: setattr(status.contents, "installed", 1 << 33)
    assert resources.available_memory.__wrapped__() == 1 << 33


@pytest.mark.parametrize(("mask", "wanted"), [(0b111111, {1, 3, 5}), (0b010011, {1, 5})])
def test_each_core_of_the_process_s_affinity_counts_once(kernel32, mask, wanted):
    def affinity(process, own, whole):
        own.contents.value = mask

    def three_cores_and_a_cache(parts, size):
        found = [(0b000011, 0), (0b001100, 0), (0b001111, 2), (0b110000, 0)]
        for part, (threads, kind) in zip(parts, found, strict=False):
            part.threads, part.kind = threads, kind

    kernel32.GetProcessAffinityMask = affinity
    kernel32.GetLogicalProcessorInformation = three_cores_and_a_cache
    assert cores.usable_cores() == wanted


def test_a_waiting_worker_offers_its_core(kernel32):
    signature = ctypes.CFUNCTYPE(ctypes.c_int)
    kernel32.SwitchToThread = signature(lambda: 7)
    assert signature(cores.yield_address())() == 7


def test_kernels_take_their_logarithms_from_one_library(kernel32, monkeypatch):
    log, logf = (ctypes.c_void_p(address) for address in (16, 32))
    libraries = {"ucrtbase": types.SimpleNamespace(log=log, logf=logf)}
    symbols = {}
    monkeypatch.setattr(windows, "_library", libraries.get)
    monkeypatch.setattr(loader.llvm, "add_symbol", symbols.__setitem__)
    loader._engine.__wrapped__()
    assert symbols == {"log": 16, "logf": 32}
