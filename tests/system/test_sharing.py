"""Windows refuses to replace, rename or remove what is open. These tests imitate that anywhere."""

import errno
import gc
import os
import shutil
import tempfile
import time
from pathlib import Path

import pytest
from helpers import run, write_table
from short_runs import history, table_config

from oarlock.data import cache
from oarlock.errors import Error
from oarlock.system import files, writing

TRAIN = "train", "net.yaml", "--device=reference", "--threads=1", "--save-dir=run"
TRAIN += ("--set=training.refit=false",)


@pytest.fixture
def hold(monkeypatch):
    """Has a function of Path or of os deny access to a file, so many times."""
    monkeypatch.setattr(time, "sleep", lambda seconds: None)

    def hold_file(owner, function, name, times=10**6):
        real, denials = getattr(owner, function), iter(range(times))

        def denying(*arguments, **options):
            is_named = any(Path(str(each)).name == name for each in arguments)
            if is_named and next(denials, None) is not None:
                raise PermissionError(errno.EACCES, "Access is denied")
            return real(*arguments, **options)

        monkeypatch.setattr(owner, function, denying)

    return hold_file


@pytest.mark.parametrize("name", ["metrics.jsonl", "model.safetensors"])
def test_a_run_waits_for_a_reader(hold, name):
    table_config("kind")
    hold(Path, "replace", name, times=10)
    status, _, error = run(*TRAIN, "--num-passes=2")
    assert status == 0 and "warning" not in error
    assert len(history()) == 2 and Path("run/model.safetensors").exists()


def test_metrics_and_old_checkpoints_that_stay_open_do_not_end_a_run(hold):
    table_config("kind")
    hold(Path, "unlink", "pass-00001.safetensors")
    hold(Path, "replace", "metrics.jsonl")
    status, _, error = run(*TRAIN, "--num-passes=3", "--set=training.saving_period=1")
    assert status == 0 and "metrics.jsonl is behind" in error
    assert len(list(Path("run/checkpoints").glob("pass-*"))) == 3
    assert not list(Path("run").glob("*.tmp"))


def test_a_model_that_stays_open_ends_the_run_with_advice(hold):
    table_config("kind")
    hold(Path, "replace", "model.safetensors")
    status, _, error = run(*TRAIN, "--num-passes=1")
    assert status == 1 and "If a program has it open, close that" in error


def test_an_output_that_a_spreadsheet_shows_is_refused_before_any_work(hold):
    write_table("out.csv", [["mine"]])
    hold(os, "open", "out.csv")
    with pytest.raises(Error, match=r"out\.csv: .* If a program has it open, close that"):
        writing.claim_output(Path("out.csv"))


def test_a_file_that_is_being_replaced_is_waited_for(hold):
    Path("file").write_bytes(b"content")
    hold(Path, "open", "file", times=3)
    assert files.read_bytes(Path("file")) == b"content"


def filled(entry):
    folder = entry.start()
    with writing.append_to(folder / "0.bin") as file:
        file.write(b"rows")
    return folder


def test_an_entry_of_the_cache_is_kept_where_it_was_filled_and_only_once(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "cache_root", lambda: tmp_path)
    first, second = cache.Entry("source", []), cache.Entry("source", [])
    folder, late = filled(first), filled(second)
    assert first.find() is None
    first.keep(folder)
    second.keep(late)
    del first, second
    gc.collect()
    assert cache.Entry("source", []).find() == folder and not late.exists()


def test_a_folder_whose_files_were_mapped_is_removed_later(monkeypatch):
    mapped, other = (writing.new_own_folder(Path(), "test") for _ in range(2))
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", lambda *_, **__: None)
        writing.remove_own_folder(mapped)
    assert mapped.exists()
    writing.remove_own_folder(other)
    assert not mapped.exists()


def test_what_an_earlier_process_left_among_the_temporary_files_is_removed(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    old, recent = (writing.new_own_folder(tmp_path, "test") for _ in range(2))
    os.utime(old, (0, 0))
    with cache.unused():
        cache.Entry("source", []).start()
    assert recent.exists() and not old.exists()
