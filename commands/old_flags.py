"""The flags of PaddlePaddle v1's trainer, as `oarlock train` takes them."""

from __future__ import annotations

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from oarlock.errors import Error
from oarlock.system.files import MODEL_NAME
from oarlock.system.ranks import Ranks

Function = TypeVar("Function", bound=Callable[..., Any])
_log = logging.getLogger(__name__)
_SAVE_DIR = Path("output", "model")  # the old default
_SWITCHES = ("use-gpu", "prev-batch-state", "thread-local-rand-use-global-seed")
_FLAGS: dict[str, Any] = {
    "config": str,
    "job": click.Choice(["train", "test", "checkgrad", "time"]),
    "gpu-id": click.IntRange(0),
    "trainer-count": click.IntRange(1),
    "start-pass": click.IntRange(0),
    "test-pass": click.IntRange(0),
    "saving-period": click.IntRange(1),
    "log-period": click.IntRange(0),
    "config-args": str,
    "use-gpu": bool,
    "thread-local-rand-use-global-seed": bool,
}


class Train(click.Command):
    """A switch can stand alone or have a value, as in --use_gpu=0, and --nouse_gpu turns it off."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        def spelled(argument: str) -> str:
            name, equals, value = argument.removeprefix("--").replace("_", "-").partition("=")
            if not argument.startswith("--") or name.removeprefix("no") not in _SWITCHES:
                return argument
            truth = click.BOOL.convert(value, None, ctx) if equals else not name.startswith("no")
            name = name.removeprefix("no")
            if name == "prev-batch-state":
                return f"--set=training.prev_batch_state={truth}"
            return f"--{name}={truth}"

        return super().parse_args(ctx, list(map(spelled, args)))


def hidden_options(command: Function) -> Function:
    for flag, kind in _FLAGS.items():
        name = f"old_{flag.replace('-', '_')}"
        command = click.option(f"--{flag}", name, type=kind, default=None, hidden=True)(command)
    return command


def _to_test(number: int | None, options: dict[str, Any]) -> tuple[str, Path | None]:
    """The model, and its parameters if they are apart."""
    if options["init_model_path"]:
        return options["config"], options["init_model_path"]
    folder: Path = options["save_dir"] or _SAVE_DIR
    if number is not None:
        return options["config"], folder / f"pass-{number:05d}"
    if not (folder / MODEL_NAME).exists() and (saved := sorted(folder.glob("pass-[0-9]*/"))):
        _log.info("Testing %s, the last pass. --test_pass picks another.", saved[-1])
        return options["config"], saved[-1]
    return str(options["save_dir"] or options["config"]), None


def _start_at(number: int, passes: int | None, options: dict[str, Any]) -> dict[str, Any]:
    """The options that it changes. Passes counted from 0, and num_passes was how many more."""
    folder: Path = options["save_dir"] or _SAVE_DIR
    if options["init_model_path"]:
        return {}
    if (earlier := folder / f"pass-{number - 1:05d}").is_dir():
        _log.warning("this is a new run: its passes and its schedule count from the start.")
        return {"init_model_path": earlier}
    from oarlock.trainer.run_folder import RunFolder

    checkpoint = RunFolder(folder).latest_checkpoint()
    done = len(checkpoint.progress["history"]) if checkpoint else 0
    if done != number:
        raise Error(
            f"--start_pass is {number}, but {folder} has no {earlier.name}, and its checkpoint is "
            f"after {done} passes. --resume goes on from wherever a run has got to."
        )
    longer = [f"training.num_passes={number + passes}"] if passes else []
    return {"resume": True, "save_dir": folder, "overrides": options["overrides"] + longer}


def run_job(passes: int | None, options: dict[str, Any], ranks: Ranks) -> None:
    """Takes the old flags out of the options, and runs the command that they come to."""
    from oarlock.commands.checkgrad import checkgrad
    from oarlock.commands.test import test
    from oarlock.commands.time import time
    from oarlock.commands.train import train

    old = {key[4:]: options.pop(key) for key in list(options) if key.startswith("old_")}
    if bool(options["config"]) == bool(old["config"]):
        raise click.UsageError("name one CONFIG.")
    options["config"] = options["config"] or old["config"]
    if old["config_args"] and not options["config"].endswith(".py"):
        raise Error("--config_args is for a config script. Give them when you dump the script.")
    if old["test_pass"] is not None and old["job"] != "test":
        raise Error("--test_pass is for --job=test.")
    if old["use_gpu"]:
        options["device"] = "cuda" if old["gpu_id"] is None else f"cuda:{old['gpu_id']}"
    options["threads"] = options["threads"] or old["trainer_count"]
    if old["saving_period"]:
        options["overrides"].append(f"training.saving_period={old['saving_period']}")
    shared = {key: options[key] for key in ("overrides", "device", "threads")}
    initial = options["init_model_path"]
    if old["job"] == "test":
        model, initial = _to_test(old["test_pass"], options)
        test(
            model,
            None,
            label_map={},
            told={},
            as_json=False,
            parameters=initial,
            ranks=ranks,
            **shared,
        )
    elif old["job"] in ("checkgrad", "time") and not ranks.is_first:
        return
    elif old["job"] == "checkgrad":
        eps = options["checkgrad_eps"]
        checkgrad(options["config"], checkgrad_eps=eps, parameters=initial, **shared)
    elif old["job"] == "time":
        time(options["config"], seq_len=(50, 50), as_json=False, **shared)
    else:
        if old["start_pass"]:
            options |= ranks.from_first(lambda: _start_at(old["start_pass"], passes, options))
        train(log_period=old["log_period"], ranks=ranks, **options)
