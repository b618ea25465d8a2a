"""The `oarlock` command: options in, one call, an exit status out."""

from __future__ import annotations

import functools
import logging
import sys
import traceback
from pathlib import Path
from typing import Any

import click

from oarlock.commands import ending, streams
from oarlock.commands import options as shared
from oarlock.system import read_files
from oarlock.system.escapes import visible
from oarlock.system.ranks import ALONE, Ranks
from oarlock.system.version import __version__
from oarlock.trainer.mpi.launch import launch


class _LogToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        # While the progress bar is up, standard error is the bar's, and is not guarded.
        print(prefix + visible(record.getMessage()), file=sys.stderr, flush=True)
        if record.exc_info:  # a bug that a server outlives
            traceback.print_exception(record.exc_info[1])


class _Commands(click.Group):
    """The commands, with what surrounds each: the streams, the log, MPI and the exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def main(self, *args: Any, **settings: Any) -> Any:
        # On Windows click would expand every argument, even --freeze "*". Paths expand themselves.
        settings["windows_expand_args"] = False
        with streams.guarding():
            if (started := launch()) is None:
                return super().main(*args, obj=ALONE, **settings)
            from oarlock.commands.rank import run_as_rank

            run_as_rank(started, functools.partial(super().main, *args, **settings))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] == "train" and not _takes(self.commands["train"], args[1:], ctx):
            from oarlock.interop.paddle.flags import translate
            from oarlock.trainer.run_folder import passes_saved

            args = translate(args, passes_saved, ctx.obj)
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        log = logging.getLogger("oarlock")
        handler = _LogToStderr()
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        try:
            with read_files.tracking(sys.stdin, sys.stdout):
                return super().invoke(ctx)
        except ending.EXPECTED as error:
            ctx.exit(ending.report_error(error))
        finally:
            log.removeHandler(handler)


def _takes(command: click.Command, args: list[str], parent: click.Context) -> bool:
    """Whether the command knows all these options."""
    try:
        command.make_parser(click.Context(command, parent)).parse_args(list(args))
    except click.UsageError:
        return False
    return True


def _with(overrides: tuple[str, ...], **training: int | None) -> list[str]:
    """The --set options, and one for each of these fields of `training` that is given."""
    return [*overrides, *(f"training.{k}={v}" for k, v in training.items() if v is not None)]


@click.group(
    cls=_Commands,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "token_normalize_func": lambda token: token.replace("_", "-"),
    },
)
@click.version_option(__version__, message="%(prog)s %(version)s")
@click.pass_context
def main(context: click.Context) -> None:
    """Train, test and gradient-check a neural network that a config file describes.

    CONFIG is a YAML or protobuf file, or a bundled example: lenet, convnet, resnet, unet,
    autoencoder, lstm, char_lm, gpt or penguins. MODEL is a run folder, a model file, the
    pretrained resnet18 or resnet50, or a model of Hugging Face: hf:OWNER/NAME, or its folder.

    To start, try `oarlock train lenet`, or `oarlock init` on a file of your own.
    Under mpiexec, the ranks share the work of train, test and sweep.
    """
    ranks = context.obj
    command = context.invoked_subcommand
    ranks.require_same(command, "the command")
    if not ranks.is_first and command not in ("train", "test", "sweep"):
        context.exit()


@main.command()
@click.argument("data", type=shared.PATH)
@click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="COLUMN",
    help="What to predict: a name, or a number from 1. Can be repeated. Default: the last.",
)
@click.option(
    "-o", "--output", type=shared.PATH, metavar="CONFIG", help="Default: standard output."
)
@click.option(
    "--task",
    type=click.Choice(
        [
            *("classification", "regression", "multilabel", "forecast", "tagging", "segmentation"),
            *("seq2seq", "language-model"),
        ]
    ),
    help="Default: what the target looks like.",
)
@click.option(
    "--test", type=shared.PATH, metavar="FILE", help="Data to score the trained model on."
)
@shared.label_map
@shared.pairs(
    "--type",
    "types",
    metavar="COLUMN=TYPE",
    help="Read a column as number, category, date, text, tokens, labels, series or image.",
)
@click.option(
    "--drop", multiple=True, metavar="COLUMN", help="Leave a column out. Can be repeated."
)
@click.option(
    "--missing", multiple=True, metavar="TEXT", help="Another text that stands for no value."
)
@click.option("--time", metavar="COLUMN", help="Validate on the rows that are latest by this.")
@click.option(
    "--group",
    "groups",
    multiple=True,
    metavar="COLUMN",
    help="Keep rows that share this together: in a split, or as one series. For a forecast it can "
    "be repeated.",
)
@click.option(
    "--known",
    multiple=True,
    metavar="COLUMN",
    help="A column that is known for the rows that are forecast. Can be repeated.",
)
@click.option(
    "--split",
    type=click.Choice(["stratified", "time", "group", "random"]),
    help="How to hold out validation rows. Default: by time or by group if the rows show either.",
)
@click.option(
    "--window", type=click.IntRange(1), metavar="N", help="Earlier steps that a forecast sees."
)
@click.option(
    "--horizon", type=click.IntRange(1), metavar="N", help="Steps ahead to forecast (default: 1)."
)
@click.option("--balance", is_flag=True, help="Find rare classes as often as common ones.")
@click.option(
    "--pretrained",
    metavar="MODEL",
    help="Start from auto, which picks a model for the text or the photos; from hf:OWNER/NAME or "
    "its folder; or from resnet18 or resnet50.",
)
@click.option(
    "--fine-tune/--no-fine-tune",
    default=None,
    help="Train the pretrained model too, or only a head on it. Default: what suits the data.",
)
@shared.reads_a_file
def init(data: Path, output: Path | None, read_overrides: dict[str, Any], **options: Any) -> None:
    """Look at DATA, a file or a folder, and write a config that suits it."""
    from oarlock.commands.init import init as write_config
    from oarlock.scaffold.options import InitOptions

    write_config(data, InitOptions(read_overrides=read_overrides, **options), output)


@main.command(epilog="The flags of PaddlePaddle v1's trainer work too.")
@click.argument("config", type=shared.MODEL)
@click.option("--save-dir", type=shared.PATH, metavar="RUN", help="Default: a new folder in runs/.")
@shared.overrides
@shared.plugins
@click.option("--num-passes", type=click.IntRange(1), metavar="N", help="Sets training.num_passes.")
@shared.seed
@click.option(
    "--saving-period-by-batches",
    type=click.IntRange(0),
    metavar="N",
    help="Also save a checkpoint every N batches.",
)
@click.option(
    "--folds", type=click.IntRange(2), metavar="K", help="Also score by K-fold cross-validation."
)
@click.option("--resume", is_flag=True, help="Go on from the run folder's last checkpoint.")
@shared.init_model_path
@click.option(
    "--prev-batch-state",
    is_flag=True,
    help="Carry recurrent state from each batch to the next.",
)
@click.option("--log-period", type=click.IntRange(0), hidden=True)  # PaddlePaddle's
@click.option("--tensorboard", is_flag=True, help="Write event files to RUN/tensorboard.")
@click.option("--checkgrad", is_flag=True, help="Check the gradients first, and stop if they fail.")
@shared.checkgrad_eps
@shared.computes
@click.pass_obj
def train(
    ranks: Ranks,
    /,
    overrides: tuple[str, ...],
    num_passes: int | None,
    seed: int | None,
    saving_period_by_batches: int | None,
    folds: int | None,
    prev_batch_state: bool,
    **options: Any,
) -> None:
    """Train the model of CONFIG, and score it on the test data."""
    from oarlock.commands.train import train as command

    changes = _with(
        overrides,
        num_passes=num_passes,
        seed=seed,
        saving_period_by_batches=saving_period_by_batches,
        folds=folds,
        prev_batch_state=prev_batch_state or None,
    )
    command(overrides=changes, ranks=ranks, **options)


@main.command()
@click.argument("config", type=shared.MODEL)
@click.option(
    "--set",
    "settings",
    multiple=True,
    required=True,
    metavar="KEY=A,B,C",
    help="A field of the config, and the values to try. Can be repeated.",
)
@click.option("--save-dir", type=shared.PATH, metavar="DIR", help="Default: a new folder in runs/.")
@click.option("--num-passes", type=click.IntRange(1), metavar="N", help="Sets training.num_passes.")
@shared.seed
@click.option("--resume", is_flag=True, help="Go on with the sweep in the folder.")
@shared.init_model_path
@shared.plugins
@shared.as_json
@shared.computes
@click.pass_obj
def sweep(
    ranks: Ranks,
    /,
    settings: tuple[str, ...],
    num_passes: int | None,
    seed: int | None,
    **options: Any,
) -> None:
    """Train CONFIG with each combination of values, and rank the runs."""
    from oarlock.commands.sweep import sweep as command

    command(settings=_with(settings, num_passes=num_passes, seed=seed), ranks=ranks, **options)


@main.command()
@click.argument("runs", nargs=-1, required=True, type=shared.PATH, metavar="RUN...")
@click.option(
    "-o",
    "--output",
    type=shared.PATH,
    default="report.html",
    metavar="FILE",
    help="Default: report.html.",
)
@click.option(
    "--data",
    type=shared.PATH,
    metavar="FILE",
    help="Where to look for mistakes. Default: the validation data.",
)
@shared.plugins
@shared.computes
def report(runs: tuple[Path, ...], output: Path, data: Path | None, **options: Any) -> None:
    """Write a web page about one or more runs, or a sweep."""
    from oarlock.commands.inputs import open_kernels
    from oarlock.report.page import write_report
    from oarlock.system.shells import expanded

    write_report(expanded(runs), output, data, open_kernels(**options))
    print(f"Wrote {output}.")


@main.command()
@click.argument("model", type=shared.MODEL)
@click.argument("data", required=False, type=shared.PATH)
@shared.label_map
@shared.separate_weights
@shared.overrides
@shared.plugins
@shared.as_json
@shared.computes
@shared.reads_a_file
@click.pass_obj
def test(ranks: Ranks, /, **options: Any) -> None:
    """Score MODEL on every row of DATA (default: its data.test)."""
    from oarlock.commands.test import test as command

    command(ranks=ranks, **options)


@main.command()
@click.argument("model", type=shared.MODEL)
@click.argument("data", type=shared.PATH, default="-")
@click.option(
    "-o",
    "--output",
    type=shared.PATH,
    metavar="FILE",
    help="Default: standard output. For images, a folder. FILE.npy gets an array.",
)
@click.option("--top-k", type=click.IntRange(1), metavar="K", help="Give the K likeliest classes.")
@click.option(
    "--keep", multiple=True, metavar="COLUMN", help="Copy a column to the output. Can be repeated."
)
@shared.layer
@shared.interval
@shared.threshold
@shared.overrides
@shared.plugins
@shared.computes
@shared.reads_a_file
def predict(**options: Any) -> None:
    """Predict every row of DATA (default: standard input) with MODEL."""
    from oarlock.commands.predict import predict as command

    command(**options)


@main.command()
@click.argument("model", type=shared.MODEL)
@click.argument("history", required=False, type=shared.PATH)
@click.option("-o", "--output", type=shared.PATH, metavar="FILE", help="Default: standard output.")
@click.option(
    "--steps", type=click.IntRange(1), metavar="N", help="How far ahead. Default: the horizon."
)
@click.option(
    "--future", type=shared.PATH, metavar="FILE", help="The --known columns, for those steps."
)
@shared.interval
@shared.overrides
@shared.plugins
@shared.computes
@shared.reads_a_file
def forecast(**options: Any) -> None:
    """Write the next steps of each series after HISTORY (default: the training data)."""
    from oarlock.commands.predict import forecast as command

    command(**options)


@main.command()
@click.argument("model", type=shared.MODEL)
@click.argument("prompt", default="")
@click.option(
    "--max-length", type=click.IntRange(1), metavar="N", help="The most new tokens (default: 256)."
)
@click.option(
    "--beam-size", type=click.IntRange(1), metavar="K", help="Search among K paths at a time."
)
@click.option("--temperature", type=float, metavar="T", help="Sample; more freely above 1.")
@click.option("--top-k", type=click.IntRange(1), metavar="K", help="Sample from the K likeliest.")
@click.option(
    "--top-p", type=float, metavar="P", help="Sample from the likeliest that make up this share."
)
@click.option("--seed", type=click.IntRange(0), metavar="N", help="Makes a sample repeatable.")
@click.option("--chat", is_flag=True, help="Answer PROMPT, through the model's chat template.")
@shared.overrides
@shared.plugins
@shared.computes
def generate(**options: Any) -> None:
    """Continue PROMPT (- for standard input) with a language model, and print that as it comes."""
    from oarlock.commands.generate import generate as command

    command(**options)


@main.command()
@click.argument("model", type=shared.MODEL)
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Default: 127.0.0.1.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    metavar="N",
    help="Default: 8000. 0 takes a free one.",
)
@click.option(
    "--token",
    envvar="OARLOCK_TOKEN",
    metavar="TEXT",
    help="What clients must send, as Authorization: Bearer TEXT. Default: $OARLOCK_TOKEN.",
)
@click.option("--no-token", is_flag=True, help="Let in anyone who can reach --host.")
@click.option(
    "--allow-host",
    multiple=True,
    metavar="NAME",
    help="A name that a proxy passes on as the Host. Can be repeated.",
)
@click.option("--top-k", type=click.IntRange(1), metavar="K", help="Give the K likeliest classes.")
@shared.layer
@shared.interval
@shared.threshold
@shared.has_limits
@shared.overrides
@shared.plugins
@shared.computes
def serve(**options: Any) -> None:
    """Answer HTTP requests with MODEL, and offer a page on which to try it."""
    from oarlock.commands.serve import serve as command

    command(**options)


@main.command()
@click.argument("model", type=shared.MODEL)
@click.argument("data", required=False, type=shared.PATH)
@shared.overrides
@shared.plugins
@shared.as_json
@shared.computes
@shared.reads_a_file
def explain(**options: Any) -> None:
    """Show how much MODEL needs each column, on DATA (default: its validation rows)."""
    from oarlock.commands.explain import explain as command

    command(**options)


@main.command()
@click.argument("config", type=shared.MODEL)
@shared.overrides
@shared.plugins
@shared.seed
@shared.separate_weights
@shared.checkgrad_eps
@shared.computes
def checkgrad(overrides: tuple[str, ...], seed: int | None, **options: Any) -> None:
    """Check every gradient against finite differences."""
    from oarlock.commands.checkgrad import checkgrad as command

    command(overrides=_with(overrides, seed=seed), **options)


@main.command()
@click.argument("config", type=shared.MODEL)
@shared.overrides
@shared.plugins
@click.option(
    "--seq-len",
    callback=shared.lengths,
    default="50",
    metavar="N|MIN:MAX",
    help="Length of made-up sequences (default: 50).",
)
@shared.as_json
@shared.computes
def time(**options: Any) -> None:
    """Time training steps, and each layer, on made-up data."""
    from oarlock.commands.time import time as command

    command(**options)


@main.command()
@click.argument("config", type=shared.MODEL)
@shared.overrides
@shared.plugins
@click.option(
    "--graph",
    "graph_file",
    type=shared.PATH,
    metavar="FILE",
    help="Draw the network, as .svg or .dot.",
)
def summary(**options: Any) -> None:
    """Check a CONFIG or MODEL, and list its layers."""
    from oarlock.commands.summary import summary as command

    command(**options)


@main.command(cls=shared.InOrder)
@click.argument("model", type=shared.MODEL)
@shared.edit("--insert-after", "LAYER NEW", "Those who read LAYER then read NEW.")
@shared.edit("--insert-before", "LAYER NEW", "NEW comes between LAYER and its first input.")
@shared.edit("--erase", "LAYER", "Those who read LAYER then read its input.")
@shared.edit("--replace", "LAYER NEW", "Put NEW in the place of LAYER.")
@shared.edit("--cut", "LAYER", "Make LAYER the output, and drop what it does not need.")
@shared.edit("--freeze", "LAYER", "Keep training from changing it. * stands for any text.")
@shared.edit("--freeze-through", "LAYER", "Freeze LAYER and all that it depends on.")
@shared.edit("--unfreeze", "LAYER", "Let it learn again. * stands for any text.")
@shared.edit("--resize-head", "N", "Predict N classes or numbers.", type=click.IntRange(1))
@click.option(
    "-o",
    "--output",
    type=shared.PATH,
    metavar="FILE",
    help="A model (.safetensors), its config (.yaml) or its code (.py).",
)
@shared.plugins
@click.pass_context
def edit(context: click.Context, /, model: str, output: Path | None, **edits: Any) -> None:
    """Change the layers of MODEL, and keep its weights.

    The edits apply in the order given. NEW is a layer as YAML, or a list of layers, as in
    '{type: fc, size: 32, active_type: relu}'.
    """
    from oarlock.commands.edit import edit as edit_model

    values = {verb: iter(given) for verb, given in edits.items()}
    order = (verb for verb in context.meta["order"] if verb in values)
    edit_model(model, [(verb, next(values[verb])) for verb in order], output)


@main.command("import")
@click.argument("source", type=shared.MODEL, metavar="NETWORK")
@click.argument("parameters", required=False, type=shared.PATH, metavar="[WEIGHTS]")
@click.option(
    "-o",
    "--output",
    required=True,
    type=shared.PATH,
    metavar="FOLDER",
    help="Or a .safetensors file, with the config beside it.",
)
@click.option(
    "--input-shape",
    "shapes",
    multiple=True,
    callback=shared.shapes,
    metavar="BLOB=C,H,W",
    help="For a Caffe net that does not say, or to change it.",
)
@click.option(
    "--phase",
    type=click.Choice(["train", "test"]),
    help="Of a Caffe net. Default: test, or for a solver train.",
)
@click.option(
    "--cut-after",
    "last_layers",
    multiple=True,
    metavar="LAYER",
    help="Of a Caffe net, keep only this layer and what it needs. Can be repeated.",
)
@shared.plugins
def import_(**options: Any) -> None:
    """Turn a Hugging Face, PaddlePaddle v1 or Caffe model into a model file and a config.

    NETWORK is hf:OWNER/NAME or such a model's folder; PaddlePaddle's ModelConfig, TrainerConfig or
    merged model; or Caffe's net or solver. WEIGHTS is PaddlePaddle's folder of parameters or its
    tar, or a caffemodel.
    """
    from oarlock.commands.import_ import import_ as command

    command(**options)


@main.command()
@click.argument("model", type=shared.MODEL)
@click.argument("data", required=False, type=shared.PATH)
@click.option(
    "-o",
    "--output",
    required=True,
    type=shared.PATH,
    metavar="FILE",
    help="The file to write: FILE.onnx, or with --quantize FILE.safetensors.",
)
@click.option(
    "--quantize",
    type=click.Choice(["int8"]),
    help="Write a smaller, faster model file for inference. DATA scores it before and after.",
)
@shared.plugins
@shared.computes
@shared.reads_a_file
def export(**options: Any) -> None:
    """Write MODEL as ONNX, or as an int8 model file."""
    from oarlock.commands.export import export as command

    command(**options)


@main.command()
@click.argument("name", metavar="[TYPE]", required=False)
@shared.plugins
def layers(name: str | None) -> None:
    """List the layer types, or explain one."""
    from oarlock.commands import layers as layer_help

    click.echo(layer_help.explain(name) if name else layer_help.overview())
