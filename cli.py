"""The `oarlock` command: options in, one call, an exit status out."""

from __future__ import annotations

import io
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from oarlock import Error, RunError, __version__

Function = TypeVar("Function", bound=Callable[..., Any])
_PATH = click.Path(path_type=Path, readable=False)  # our own messages say more than click's
_MISTAKE, _FAILURE, _INTERRUPTED = 2, 1, 130


class _LogToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        log, handler = logging.getLogger("oarlock"), _LogToStderr()
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        try:
            return super().invoke(ctx)
        except Error as error:
            message, status = str(error), _FAILURE if isinstance(error, RunError) else _MISTAKE
        except MemoryError:
            message = "out of memory. Lower training.batch_size, or make the model smaller."
            status = _FAILURE
        except KeyboardInterrupt:
            message, status = "interrupted.", _INTERRUPTED
        finally:
            log.removeHandler(handler)
        click.echo(f"error: {message}", err=True)
        ctx.exit(status)


def _lengths(_: click.Context, __: click.Parameter, value: str) -> tuple[int, int]:
    low, high = value.split(":", 1) if ":" in value else (value, value)
    if not (low.isdecimal() and high.isdecimal() and 1 <= int(low) <= int(high)):
        raise click.BadParameter("give a length, such as 100, or a range, such as 5:50.")
    return int(low), int(high)


def _step(_: click.Context, __: click.Parameter, value: float) -> float:
    if not 1e-9 <= value <= 1:  # below that, round-off would hide any wrong gradient
        raise click.BadParameter("give a step from 1e-9 to 1.")
    return value


_set = click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change a field of the config, as in optimizer.learning_rate=0.01. Can be repeated.",
)
_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
_checkgrad_eps = click.option(
    "--checkgrad-eps",
    type=float,
    callback=_step,
    default=1e-6,
    metavar="E",
    help="The step of the finite differences (default: 1e-6).",
)
_seed = click.option("--seed", type=click.IntRange(0), metavar="N", help="Sets training.seed.")


def _computes(command: Function) -> Function:
    threads = click.option(
        "--threads", type=click.IntRange(1), metavar="N", help="Default: one for each core."
    )
    device = click.option(
        "--device", default="cpu", metavar="NAME", help="cpu, or reference for plain NumPy."
    )
    return threads(device(command))


def _with(overrides: tuple[str, ...], **training: int | None) -> list[str]:
    return [*overrides, *(f"training.{k}={v}" for k, v in training.items() if v is not None)]


@click.group(
    cls=_Commands,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "token_normalize_func": lambda token: token.replace("_", "-"),
    },
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def main() -> None:
    """Train, test and gradient-check a neural network that a config file describes.

    CONFIG is a YAML or protobuf file, or a bundled example: lenet, convnet, resnet, unet,
    autoencoder, lstm or char_lm. MODEL is a run folder or a model file.

    To start, try: oarlock train lenet
    """


@main.command()
@click.argument("config")
@click.option("--save-dir", type=_PATH, metavar="RUN", help="Default: a new folder in runs/.")
@_set
@click.option("--num-passes", type=click.IntRange(1), metavar="N", help="Sets training.num_passes.")
@_seed
@click.option("--resume", is_flag=True, help="Go on from the run folder's last checkpoint.")
@click.option(
    "--init-model-path", type=_PATH, metavar="MODEL", help="Start a new run from these weights."
)
@click.option(
    "--prev-batch-state",
    is_flag=True,
    default=None,
    help="Carry recurrent state from each batch to the next.",
)
@click.option("--checkgrad", is_flag=True, help="Check the gradients first, and stop if they fail.")
@_checkgrad_eps
@_computes
def train(
    overrides: tuple[str, ...],
    num_passes: int | None,
    seed: int | None,
    prev_batch_state: bool | None,
    **options: Any,
) -> None:
    """Train the model of CONFIG, and score it on the test data."""
    from oarlock.console import commands

    commands.train(
        overrides=_with(
            overrides, num_passes=num_passes, seed=seed, prev_batch_state=prev_batch_state or None
        ),
        **options,
    )


@main.command()
@click.argument("model")
@click.argument("data", required=False, type=_PATH)
@_set
@_json
@_computes
def test(**options: Any) -> None:
    """Score MODEL on every row of DATA (default: its data.test)."""
    from oarlock.console import commands

    commands.test(**options)


@main.command()
@click.argument("config")
@_set
@_seed
@_checkgrad_eps
@_computes
def checkgrad(overrides: tuple[str, ...], seed: int | None, **options: Any) -> None:
    """Check every gradient against finite differences."""
    from oarlock.console import commands

    commands.checkgrad(overrides=_with(overrides, seed=seed), **options)


@main.command()
@click.argument("config")
@_set
@click.option(
    "--seq-len",
    callback=_lengths,
    default="50",
    metavar="N|MIN:MAX",
    help="Length of made-up sequences (default: 50).",
)
@_json
@_computes
def time(**options: Any) -> None:
    """Time training steps, and each layer, on made-up data."""
    from oarlock.console import commands

    commands.time(**options)


@main.command()
@click.argument("config")
@_set
@click.option(
    "--graph", "picture", type=_PATH, metavar="FILE", help="Draw the network, as .svg or .dot."
)
def summary(**options: Any) -> None:
    """Check a CONFIG or MODEL, and list its layers."""
    from oarlock.console import commands

    commands.summary(**options)


@main.command()
@click.argument("name", metavar="[TYPE]", required=False)
def layers(name: str | None) -> None:
    """List the layer types, or explain one."""
    from oarlock.console import layer_help

    click.echo(layer_help.explain(name) if name else layer_help.overview())
