"""Rewrites a command line with the flags of PaddlePaddle v1's trainer as one of Oarlock's."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

from oarlock.errors import Error
from oarlock.system.files import MODEL_NAME
from oarlock.system.ranks import ALONE, Ranks

_log = logging.getLogger(__name__)
_SAVE_DIR = Path("output", "model")  # the old default
# A switch can stand alone or have a value, as in --use_gpu=0, and --nouse_gpu turns it off.
_SWITCHES = ("use-gpu", "prev-batch-state", "thread-local-rand-use-global-seed")
_OLD_FLAGS: dict[str, Any] = {
    "config": click.STRING,
    "config-args": click.STRING,
    "job": click.Choice(["train", "test", "checkgrad", "time"]),
    "gpu-id": click.IntRange(0),
    "trainer-count": click.IntRange(1),
    "start-pass": click.IntRange(0),
    "test-pass": click.IntRange(0),
    "saving-period": click.IntRange(1),
    **dict.fromkeys(_SWITCHES, click.BOOL),
}
_WITHOUT_VALUE = ("resume", "tensorboard", "checkgrad", "help")  # of `oarlock train`
# The options of `oarlock train` that the other jobs do without.
_FOR_TRAINING = {
    *("save-dir", "resume", "tensorboard", "checkgrad", "log-period"),
    *("num-passes", "saving-period-by-batches"),
}
_UNUSED = {
    "train": set[str](),
    "test": _FOR_TRAINING | {"checkgrad-eps"},
    "checkgrad": _FOR_TRAINING,
    "time": _FOR_TRAINING | {"checkgrad-eps", "init-model-path"},
}


class _Option(NamedTuple):
    name: str
    value: str | None = None

    def __str__(self) -> str:
        return f"--{self.name}" if self.value is None else f"--{self.name}={self.value}"


def translate(
    argv: Sequence[str], passes_saved: Callable[[Path], int], ranks: Ranks = ALONE
) -> list[str]:
    """The command line that `train ...` with old flags stands for. Without any, it is the same.

    `passes_saved` gives the number of passes that a run folder has made, for --start_pass.
    """
    configs, old, options = _parse(argv[1:])
    if not old:
        return list(argv)
    if _Option("help") in options:
        return ["train", "--help"]
    if old.get("config"):
        configs.append(old["config"])
    if len(configs) != 1:
        raise click.UsageError("name one CONFIG.")
    config = configs[0]
    command = old.get("job", "train")
    if old.get("config-args") and not config.endswith(".py"):
        raise Error("--config_args is for a config script. Give them when you dump the script.")
    if "test-pass" in old and command != "test":
        raise Error("--test_pass is for --job=test.")

    given = dict(options)
    if "trainer-count" in old and "threads" not in given:
        options.append(_Option("threads", str(old["trainer-count"])))
    if old.get("use-gpu"):
        options.append(_Option("device", f"cuda:{old['gpu-id']}" if "gpu-id" in old else "cuda"))
    if old.get("saving-period"):
        options.append(_Option("set", f"training.saving_period={old['saving-period']}"))
    if "prev-batch-state" in old:
        options.append(_Option("set", f"training.prev_batch_state={old['prev-batch-state']}"))
    if command in ("test", "time"):  # these have no --seed
        options = [_as_set(each) if each.name == "seed" else each for each in options]

    if command == "test" and not given.get("init-model-path"):
        config, weights = _to_test(config, old.get("test-pass"), given.get("save-dir"))
        if weights:
            options.append(_Option("init-model-path", str(weights)))
    if command == "train" and old.get("start-pass") and not given.get("init-model-path"):
        options += ranks.from_first(lambda: _start_at(old["start-pass"], given, passes_saved))
    return [command, config, *(str(each) for each in options if each.name not in _UNUSED[command])]


def _parse(arguments: Sequence[str]) -> tuple[list[str], dict[str, Any], list[_Option]]:
    """The positional arguments, the values of the old flags, and the other options."""
    positional: list[str] = []
    old = {}
    options = []
    rest = iter(arguments)
    for argument in rest:
        if argument == "--":
            positional += rest
            break
        argument = "--help" if argument == "-h" else argument
        if not argument.startswith("--"):
            positional.append(argument)
            continue
        name, equals, text = argument.removeprefix("--").partition("=")
        name = name.replace("_", "-")
        value: str | None = text
        if name.removeprefix("no") in _SWITCHES:
            value = text if equals else str(not name.startswith("no"))
            name = name.removeprefix("no")
        elif not equals:
            value = None if name in _WITHOUT_VALUE else next(rest, None)
        if name in _OLD_FLAGS:
            old[name] = _converted(name, value, _OLD_FLAGS[name])
        else:
            options.append(_Option(name, value))
    return positional, old, options


def _converted(name: str, value: str | None, kind: Any) -> Any:
    if value is None:
        raise click.UsageError(f"Option '--{name}' requires an argument.")
    return kind.convert(value, click.Option([f"--{name}"]), None)


def _as_set(option: _Option) -> _Option:
    return _Option("set", f"training.{option.name}={option.value}")


def _to_test(config: str, number: int | None, save_dir: str | None) -> tuple[str, Path | None]:
    """The model that --job=test means, and its parameters if they are apart."""
    folder = Path(save_dir or _SAVE_DIR)
    if number is not None:
        return config, folder / f"pass-{number:05d}"
    if not (folder / MODEL_NAME).exists() and (saved := sorted(folder.glob("pass-[0-9]*/"))):
        _log.info("Testing %s, the last pass. --test_pass picks another.", saved[-1])
        return config, saved[-1]
    return save_dir or config, None


def _start_at(
    number: int, given: Mapping[str, str | None], passes_saved: Callable[[Path], int]
) -> list[_Option]:
    """The options for --start_pass. Passes counted from 0, and num_passes was how many more."""
    folder = Path(given.get("save-dir") or _SAVE_DIR)
    earlier = folder / f"pass-{number - 1:05d}"
    if earlier.is_dir():
        _log.warning("this is a new run: its passes and its schedule count from the start.")
        return [_Option("init-model-path", str(earlier))]
    done = passes_saved(folder)
    if done != number:
        raise Error(
            f"--start_pass is {number}, but {folder} has no {earlier.name}, and its checkpoint is "
            f"after {done} passes. --resume goes on from wherever a run has got to."
        )
    options = [_Option("resume"), _Option("save-dir", str(folder))]
    if "num-passes" in given:  # of two, the later counts
        more = _converted("num-passes", given["num-passes"], click.IntRange(1))
        options.append(_Option("num-passes", str(number + more)))
    return options
