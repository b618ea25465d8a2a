"""Oarlock replaces and removes only what is its own, and never what it reads."""

import ast
import contextlib
import os
import shutil
import stat
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, run, write_table
from systems import ON_WINDOWS, needs_links, needs_modes, not_on_windows

import oarlock
from oarlock.cli import main
from oarlock.model.run_files import run_named_by
from oarlock.system import writing
from oarlock.trainer.loop import TrainLoop

TABLE = [["x", "y"], *([n % 2 + n / 100, "ab"[n % 2]] for n in range(40))]
QUICK = "--device=reference", "--num-passes=2"
DESTRUCTIVE = {
    *("unlink", "rmdir", "rmtree", "removedirs", "rename", "renames", "ftruncate"),
    *("write_text", "write_bytes", "tofile", "savez", "savez_compressed", "savetxt", "save_file"),
    *("os.remove", "os.replace", "os.truncate", "np.save", "onnx.save"),
    *("shutil.move", "shutil.copy", "shutil.copy2", "shutil.copyfile", "shutil.copytree"),
}


def is_destructive(call):
    name = ast.unparse(call.func)
    last = name.rpartition(".")[2]
    arguments = [*call.args, *(each.value for each in call.keywords)]
    if last == "open":
        modes = [each.value for each in arguments if isinstance(each, ast.Constant)]
        writes = any(set(str(mode)) <= set("rwaxbt+") and set(mode) & set("wax+") for mode in modes)
        return writes and "os.devnull" not in ast.unparse(call)
    if last == "replace":  # a text's takes two arguments, and a path's one
        return name == "os.replace" or (
            len(call.args) == 1 and not call.keywords and "dataclasses" not in name
        )
    return name in DESTRUCTIVE or last in DESTRUCTIVE


def destructive_calls(file):
    calls = (n for n in ast.walk(ast.parse(file.read_text("utf-8"))) if isinstance(n, ast.Call))
    return [f"{file.name}:{call.lineno}" for call in calls if is_destructive(call)]


def test_only_one_module_removes_renames_or_overwrites():
    packages = [file.parent for file in ROOT.glob("*/__init__.py")]
    files = {*ROOT.glob("*.py"), *(file for each in packages for file in each.rglob("*.py"))}
    assert len(destructive_calls(ROOT / "system" / "writing.py")) >= 8
    assert [
        c for file in files - {ROOT / "system" / "writing.py"} for c in destructive_calls(file)
    ] == []


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secret-client")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name in ("train.csv", "test.csv"):
            write_table(name, TABLE)
        assert run("init", "train.csv", "--test=test.csv", "-o", "net.yaml").status == 0
        assert run("train", "net.yaml", "--save-dir=run", *QUICK).status == 0
    return folder


@pytest.fixture
def here(trained):
    """A copy of the run and its config, and new.csv."""
    shutil.copytree(trained, ".", dirs_exist_ok=True)
    write_table("new.csv", TABLE[:4])


def contents(*folders):
    files = (file for folder in folders for file in Path(folder).rglob("*") if file.is_file())
    return {file: file.read_bytes() for file in files}


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.usefixtures("here")
class TestOutputs:
    @pytest.mark.parametrize("link", [pytest.param(os.symlink, marks=needs_links), os.link])
    @pytest.mark.parametrize(
        ("command", "output", "source"),
        [
            ("predict run new.csv -o", "out.csv", "new.csv"),
            ("predict run new.csv -o", "out.csv", "run/metrics.jsonl"),
            ("predict run/model.safetensors new.csv -o", "out.csv", "run/config.yaml"),
            ("predict run new.csv --plugin=plugin.py -o", "out.csv", "plugin.py"),
            ("edit run -o", "out.safetensors", "run/checkpoints/pass-00001.safetensors"),
            ("edit net.yaml -o", "out.yaml", "net.yaml"),
            ("summary net.yaml --graph", "out.svg", "test.csv"),
            ("export run -o", "out.onnx", "run/model.safetensors"),
            ("report run --device=reference --data=new.csv -o", "out.html", "new.csv"),
            ("report run --device=reference -o", "out.html", "run/config.yaml"),
            ("init new.csv -o", "out.yaml", "new.csv"),
        ],
    )
    def test_what_is_read_is_not_replaced_by_another_name(self, link, command, output, source):
        Path("plugin.py").write_text("# no layers\n")
        link(source, output)
        before = contents(".")
        status, _, error = run(*command.split(), output)
        assert status == 2 and f"{output} is what is being read" in error
        assert contents(".") == before

    def test_nor_is_the_data_that_the_run_names(self, trained):
        assert run("predict", "run", "new.csv", "-o", trained / "test.csv").status == 2
        assert (trained / "test.csv").read_text().startswith("x,y")

    def test_nor_a_module_that_a_plugin_imports(self, monkeypatch):
        monkeypatch.setattr(sys, "path", list(sys.path))
        Path("plugin.py").write_text("import plugin_s_neighbour\n")
        Path("plugin_s_neighbour.py").write_text("SIZE = 3\n")
        assert run("edit", "run", "--plugin=plugin.py", "-o", "plugin_s_neighbour.py").status == 2
        assert Path("plugin_s_neighbour.py").read_text() == "SIZE = 3\n"

    def test_nor_standard_input(self, monkeypatch):
        with Path("new.csv").open() as stream:
            monkeypatch.setattr(sys, "stdin", stream)
            assert "as standard input" in run("predict", "run", "-o", "new.csv").err
        assert Path("new.csv").read_text().startswith("x,y")

    @pytest.mark.parametrize(
        ("command", "source"),
        [("predict run new.csv", "new.csv"), ("train run --resume", "run/metrics.jsonl")],
    )
    def test_standard_output_is_not_added_to_what_is_read(self, command, source):
        before = contents(".")
        with (
            Path(source).open("a") as stream,
            contextlib.redirect_stdout(stream),
            pytest.raises(SystemExit, match="2"),
        ):
            main(command.split())
        assert contents(".") == before

    def test_an_edit_does_not_become_a_checkpoint(self):
        output = Path("run/checkpoints/pass-00009.safetensors")
        assert "part of the run" in run("edit", "run", "-o", output).err and not output.exists()
        assert run("edit", "run", "-o", "run/edited.safetensors").status == 0

    def test_python_can_save_over_what_it_loaded(self):
        network = oarlock.load("run", device="reference")
        name, parameter = next(iter(network.parameters.items()))
        parameter.set_value(np.ones(parameter.shape))
        oarlock.save(network, "run/model.safetensors")
        assert (oarlock.load("run", device="reference").parameters[name].value == 1).all()

    @needs_modes
    @pytest.mark.parametrize("wanted", [0o600, 0o664])
    def test_a_replaced_file_keeps_its_mode_and_its_link(self, wanted):
        Path("real.csv").touch()
        Path("real.csv").chmod(wanted)
        Path("link.csv").symlink_to("real.csv")
        assert run("predict", "run", "new.csv", "-o", "link.csv").status == 0
        assert Path("link.csv").is_symlink() and mode("real.csv") == wanted
        assert Path("real.csv").read_text().startswith("prediction,")

    def test_a_read_only_output_is_refused(self, monkeypatch):
        Path("out.csv").write_text("final")
        monkeypatch.setattr(os, "access", lambda path, _: Path(path).name != "out.csv")  # as root
        assert "it is read-only" in run("predict", "run", "new.csv", "-o", "out.csv").err
        assert Path("out.csv").read_text() == "final"

    @not_on_windows("Windows has no /dev/fd")
    def test_an_open_file_is_added_to_by_its_descriptor(self):
        with Path("log").open("a") as log:
            print("earlier", file=log, flush=True)
            assert run("predict", "run", "new.csv", "-o", f"/dev/fd/{log.fileno()}").status == 0
        assert Path("log").read_text().startswith("earlier\nprediction,")

    def test_what_is_passed_on_holds_no_path(self, trained):
        Path("out").mkdir()
        shutil.copytree("run", "other")
        Path("bad.csv").write_text("x,y\nlong,a\n")
        config = Path("other/config.yaml")
        config.write_text(
            config.read_text().replace(str(trained / "train.csv"), str(Path.cwd() / "bad.csv"))
        )
        runs = trained / "run", Path("other").absolute()
        assert run("report", *runs, "-o", "out/page.html", "--device=reference").status == 0
        for command, name in [("export", "m.onnx"), ("edit", "m.safetensors"), ("edit", "m.py")]:
            assert run(command, runs[0], "-o", f"out/{name}").status == 0
        for content in contents("out").values():
            assert b"secret-client" not in content and Path.cwd().name.encode() not in content
        assert "the validation part of train.csv" in Path("out/page.html").read_text()

    def test_an_edited_config_finds_its_data_from_its_own_folder(self):
        Path("out").mkdir()
        assert run("edit", "net.yaml", "-o", "out/net.yaml").status == 0
        assert "train: ../train.csv" in Path("out/net.yaml").read_text()


@needs_modes
def test_a_temporary_is_no_more_open_than_what_it_replaces():
    path = Path("p" * 250)  # and its name is not too long
    path.touch(0o600)
    with writing.replacing(path):
        assert [mode(each) for each in Path().iterdir()] == [0o600, 0o600]


@pytest.mark.usefixtures("here")
class TestRunFolders:
    RESUME = "train", "run", "--resume", "--device=reference", "--num-passes=4"

    @pytest.mark.parametrize("resume", [[], ["--resume"]])
    @pytest.mark.parametrize(
        "name",
        ["model.safetensors", "config.yaml", "metrics.jsonl", "checkpoints/pass-00001.safetensors"],
    )
    def test_a_user_s_file_of_our_name_is_kept(self, name, resume):
        Path("mine/checkpoints").mkdir(parents=True)
        Path("mine", name).write_text("mine")
        status, _, error = run("train", "net.yaml", "--save-dir=mine", *QUICK, *resume)
        assert status == 2 and f"{Path(name)} would be overwritten" in error
        assert contents("mine") == {Path("mine", name): b"mine"}

    def test_resuming_keeps_modes_comments_and_foreign_files(self):
        for file in contents("run"):
            file.chmod(0o600)
        Path("run/checkpoints/pass-00000.safetensors").write_text("mine")
        edited = "# my note\n" + Path("run/config.yaml").read_text().partition("\n")[2]
        Path("run/config.yaml").write_text(edited)
        assert "Resuming run after pass 2" in run(*self.RESUME).err
        assert Path("run/config.yaml.1.old").read_text() == edited
        kept = sorted(Path("run/checkpoints").iterdir())
        passes = ["pass-00000", "pass-00002", "pass-00004"]
        assert [file.stem for file in kept] == [*passes, "refit", "validated"]
        assert ON_WINDOWS or {mode(file) for file in contents("run") if file != kept[0]} == {0o600}

    def test_a_run_is_known_by_what_it_holds(self):
        Path("run/config.yaml").write_text("model: {}\n")
        assert run_named_by(Path("run/config.yaml")) == Path("run")
        shutil.rmtree("run/checkpoints")
        assert run_named_by(Path("run")) == Path("run")
        Path("run/metrics.jsonl").unlink()  # which leaves what `import` writes
        assert run_named_by(Path("run")) is None

    def test_only_this_run_s_event_files_are_replaced(self, monkeypatch):
        # Two runs of one config may take equally long, and then have the same history.
        monkeypatch.setattr(TrainLoop, "_seconds", 1.0)
        shutil.rmtree("run")
        assert run("train", "net.yaml", "--save-dir=run", *QUICK).status == 0
        assert run("train", "net.yaml", "--save-dir=other", *QUICK, "--tensorboard").status == 0
        shutil.copytree("other/tensorboard", "run/tensorboard")
        Path("run/tensorboard/events.out.tfevents.1700000000.host").write_text("mine")
        before = contents("run/tensorboard")
        for _ in range(2):
            assert run(*self.RESUME, "--tensorboard").status == 0
        after = contents("run/tensorboard")
        assert before.items() <= after.items() and len(after) == 3

    @pytest.mark.parametrize("is_there", [False, True])
    def test_an_empty_runs_folder_goes_only_if_oarlock_made_it(self, is_there):
        if is_there:
            Path("runs").mkdir()
        assert (
            "no sweep"
            in run("sweep", "net.yaml", "--set=training.seed=1,2", "--resume", *QUICK).err
        )
        assert list(Path().glob("runs/**")) == ([Path("runs")] if is_there else [])
