"""The options that several commands share."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import click

from oarlock.serving.limits import Limits
from oarlock.system.read_files import note_inputs

Function = TypeVar("Function", bound=Callable[..., Any])
_RENAMING = re.compile(r"(.*?[^<>!=])=(?!=)(.+)")  # the = of a label such as <=50K does not count


class _HomePath(click.Path):
    """A path in which ~ is the user's home. Windows' shells leave that to us."""

    def convert(self, value: Any, *place: Any) -> Any:
        has_home = isinstance(value, str) and not os.path.lexists(value)
        return super().convert(os.path.expanduser(value) if has_home else value, *place)


PATH = _HomePath(path_type=Path, readable=False)  # our own messages say more than click's
MODEL = _HomePath(readable=False)  # stays text, since it may be a name such as hf:OWNER/NAME


class InOrder(click.Command):
    """A command that notes in `context.meta["order"]` the name of each option that is given."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        ctx.meta["order"] = [each.name for each in given]
        return super().parse_args(ctx, args)


def edit(flag: str, metavar: str, text: str, **settings: Any) -> Callable[[Function], Function]:
    """An option of `oarlock edit`, with a value for each word of `metavar`."""
    count = len(metavar.split())
    return click.option(flag, multiple=True, nargs=count, metavar=metavar, help=text, **settings)


def lengths(_: click.Context, __: click.Parameter, value: str) -> tuple[int, int]:
    """Parses N or MIN:MAX."""
    low, high = value.split(":", 1) if ":" in value else (value, value)
    if not (low.isdecimal() and high.isdecimal() and 1 <= int(low) <= int(high)):
        raise click.BadParameter("give a length, such as 100, or a range, such as 5:50.")
    return int(low), int(high)


def shapes(
    _: click.Context, __: click.Parameter, values: tuple[str, ...]
) -> dict[str, tuple[int, ...]]:
    found = [re.fullmatch(r"(.+)=([1-9]\d{0,8}(?:[,x][1-9]\d{0,8})*)", value) for value in values]
    if not all(found):
        raise click.BadParameter("give a blob and its sizes without the batch, as in data=1,28,28.")
    return {each[1]: tuple(map(int, re.split("[,x]", each[2]))) for each in filter(None, found)}


def _step(_: click.Context, __: click.Parameter, value: float) -> float:
    if not 1e-9 <= value <= 1:  # below that, round-off would hide any wrong gradient
        raise click.BadParameter("give a step from 1e-9 to 1.")
    return value


overrides = click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change a field of the config, as in optimizer.learning_rate=0.01. Can be repeated.",
)


def _load_plugins(_: click.Context, __: click.Parameter, files: tuple[Path, ...]) -> None:
    for file in files:
        # Only now: --help reads this module, and must not wait for the layers.
        from oarlock.layers.plugins import load_file

        before = set(sys.modules)
        load_file(file)
        imported = (sys.modules[name] for name in sys.modules.keys() - before)
        sources = (getattr(module, "__file__", None) for module in imported)
        note_inputs(Path(source) for source in sources if isinstance(source, str))


plugins = click.option(
    "--plugin",
    multiple=True,
    type=PATH,
    callback=_load_plugins,
    expose_value=False,
    metavar="FILE",
    help="Run this Python file first, for its custom layers. Can be repeated.",
)
interval = click.option(
    "--interval",
    type=float,
    metavar="SHARE",
    help="Add the columns lower and upper, which hold such a share of the truths, as in 0.9.",
)
layer = click.option(
    "--layer", metavar="NAME", help="Give this layer's values, not the prediction."
)
threshold = click.option(
    "--threshold",
    type=float,
    metavar="P",
    help="Predict the second of two classes, or a label, from this probability on.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
checkgrad_eps = click.option(
    "--checkgrad-eps",
    type=float,
    callback=_step,
    default=1e-6,
    metavar="E",
    help="The step of the finite differences (default: 1e-6).",
)
init_model_path = click.option(
    "--init-model-path", type=PATH, metavar="MODEL", help="Start a new run from these weights."
)
# PaddlePaddle's trainer takes a config and its weights apart, also to test or to check gradients.
separate_weights = click.option("--init-model-path", "parameters", type=PATH, hidden=True)
seed = click.option("--seed", type=click.IntRange(0), metavar="N", help="Sets training.seed.")


def computes(command: Function) -> Function:
    """Adds --threads and --device."""
    threads = click.option(
        "--threads", type=click.IntRange(1), metavar="N", help="Default: one for each core."
    )
    device = click.option(
        "--device", default="cpu", metavar="NAME", help="cpu, cuda, cuda:N, or reference (NumPy)."
    )
    return threads(device(command))


def _pairs(_: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    pairs = {}
    for value in values:
        pieces = value.split(",") if all(map(_RENAMING.fullmatch, value.split(","))) else [value]
        for found in map(_RENAMING.fullmatch, pieces):
            if not found:
                raise click.BadParameter(f"write it as {option.metavar}.")
            pairs[found[1].strip()] = found[2].strip()
    return pairs


def pairs(*names: str, **settings: Any) -> Callable[[Function], Function]:
    """An option whose NAME=VALUE pairs become a dict."""
    return click.option(*names, multiple=True, callback=_pairs, **settings)


label_map = pairs(
    "--label-map", metavar="OLD=NEW", help="Read one label as another. Can be repeated."
)
_READ_OPTIONS: dict[str, dict[str, Any]] = {
    "--skip-rows": {"type": click.IntRange(0), "metavar": "N", "help": "Lines to skip at the top."},
    "--header/--no-header": {"help": "Whether the file has column names."},
    "--separator": {"metavar": "CHAR", "help": "What stands between cells; also tab or space."},
    "--quotes/--no-quotes": {"help": "Whether a cell can be in quotes."},
    "--decimal": {"type": click.Choice([".", ","]), "help": "Settles numbers such as 1,234."},
    "--date-order": {"type": click.Choice(["dmy", "mdy"]), "help": "Settles dates such as 1/2/24."},
    "--encoding": {"metavar": "NAME", "help": "Of a file that is not UTF-8, UTF-16 or Latin-1."},
    "--sheet": {"metavar": "NAME", "help": "The sheet of a workbook."},
    "--format": {
        "type": click.Choice(["csv", "jsonl", "conll", "ts", "lines", "fasttext", "labelled"]),
        "help": "Of a text file.",
    },
}


def reads_a_file(command: Function) -> Function:
    """Adds the options for reading a file. The command gets those given as `read_overrides`."""
    keys = [flag.partition("/")[0][2:].replace("-", "_") for flag in _READ_OPTIONS]

    @functools.wraps(command)
    def with_overrides(**options: Any) -> None:
        given = {key: value for key in keys if (value := options.pop(key)) is not None}
        command(read_overrides=given, **options)

    for flag, settings in reversed(_READ_OPTIONS.items()):
        with_overrides = click.option(flag, default=None, **settings)(with_overrides)
    return cast(Function, with_overrides)


_LIMITS = {
    "megabytes": "Of a request's body",
    "rows": "Of a request",
    "cell": "Characters of a text, or values of a list",
    "megapixels": "Of all the images in a request",
    "length": "New tokens for a prompt",
    "paths": "Prompts of a request, times its beam size",
    "steps": "Of a forecast",
    "queue": "Requests that await their answers",
    "seconds": "For a request to arrive",
}


def has_limits(command: Function) -> Function:
    """Adds an option for each of a server's limits. The command gets them as `limits`."""

    @functools.wraps(command)
    def with_limits(**options: Any) -> None:
        limits = Limits(**{key: options.pop(f"max_{key}") for key in _LIMITS})
        command(limits=limits, **options)

    for key, text in reversed(_LIMITS.items()):
        default = getattr(Limits, key)
        with_limits = click.option(
            f"--max-{key}",
            type=click.IntRange(1),
            default=default,
            metavar="N",
            help=f"{text} (default: {default:,}).",
        )(with_limits)
    return cast(Function, with_limits)
