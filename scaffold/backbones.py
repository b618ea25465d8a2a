"""The pretrained model that --pretrained names or picks, and whether to fine-tune it."""

from __future__ import annotations

import math
import os
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from oarlock.configs import examples
from oarlock.data.encoders.subwords import load_tokenizer
from oarlock.data.table import Chunk
from oarlock.errors import Error, suggest
from oarlock.interop import huggingface
from oarlock.interop.huggingface import heads
from oarlock.interop.huggingface.families import STEPS, TOKEN_VECTORS, Body
from oarlock.interop.huggingface.sentence_modules import add_pooling
from oarlock.model.resolved import prepare
from oarlock.proto import TrainerConfig, yaml_format
from oarlock.proto.config import open_config
from oarlock.proto.source import Source
from oarlock.scaffold.column_types import Guess, token_columns
from oarlock.scaffold.draft import size_for
from oarlock.scaffold.languages import is_english
from oarlock.system.resources import available_cores

AUTO = "auto"
ENGLISH = "hf:sentence-transformers/all-MiniLM-L6-v2"
ENGLISH_PAIRS = "hf:sentence-transformers/all-MiniLM-L12-v2"  # comparing takes more layers
MULTILINGUAL = "hf:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LANGUAGE_MODEL = "hf:HuggingFaceTB/SmolLM2-135M"
PHOTOS = "hf:facebook/dinov2-small"
_RESNETS = ("resnet18", "resnet50")
_LICENCES = dict.fromkeys(
    (ENGLISH, ENGLISH_PAIRS, MULTILINGUAL, LANGUAGE_MODEL, PHOTOS, *_RESNETS), "Apache 2.0"
)
ROWS_WORTH_A_SLOW_REFIT = 2000  # it doubles the time of fine-tuning
_LOOKED_AT = 500  # rows
# With fewer rows for each class, a head on frozen features does as well, in far less time.
_ROWS_TO_TUNE = {"text": 200, "image": 500}
_BATCH_SIZES = {100: 32, 200: 16, math.inf: 8}  # by the steps in a row, for the memory's sake
_FEW_ROWS = 2000  # which smaller batches give more steps
_WANTED_STEPS = 400  # of fine-tuning
_MOST_PASSES = 15
_FLOPS_OF_A_CORE = 6e10  # in a second


class Tuning(NamedTuple):
    """How a pretrained model is trained further."""

    rate: float
    batch_size: int
    passes: int


@dataclass
class Backbone:
    """A pretrained model without its head, with the columns that it reads."""

    name: str
    config: TrainerConfig
    reads: Sequence[Guess]
    output: str  # the layer that a head reads
    parameters: Sequence[str]  # patterns for all of its own
    always_frozen: Sequence[str] = ()  # and for those that fine-tuning leaves alone
    taken: Sequence[str] = ()  # the layers of its old head, whose weights a new one must not get
    steps: float = 1  # in a row's sequence, on average
    width: int = 0  # of its output
    tuning: Tuning | None = None  # None if it stays frozen
    about: str = ""

    def replaces(self, guess: Guess) -> bool:
        """Whether the column needs no other layers. Frozen features gain from a text's n-grams."""
        return guess in self.reads and bool(self.tuning or guess.type != "text")


class Task(NamedTuple):
    """What the choice of a model goes by."""

    inputs: Sequence[Guess]
    targets: Sequence[Guess]
    sample: Chunk
    rows: int

    @property
    def has_tags(self) -> bool:
        return self.targets[0].type == "tokens"

    def columns(self, kind: str) -> list[Guess]:
        """The inputs for a model of this kind: text or image."""
        if self.has_tags:
            return token_columns(self.inputs)[:1] if kind == "text" else []
        found = [each for each in self.inputs if each.type == kind]
        if kind == "text" and not found:
            return [each for each in self.inputs if each.type == "tokens"][:1]
        return found

    def texts(self) -> list[str]:
        """Some rows' texts, with their columns joined."""
        rows = zip(*(self.sample.texts(each.name) for each in self.columns("text")), strict=True)
        joined = [" ".join(row).encode(errors="replace").decode() for row in rows]
        return joined[:: len(joined) // _LOOKED_AT + 1]


def _picked(task: Task) -> str:
    if task.columns("image"):
        return PHOTOS
    if not task.columns("text"):
        raise Error(
            "--pretrained is for text and photos, and no column has either. Remove it, or name "
            "one with --type COLUMN=text."
        )
    tokenizer = huggingface.read_tokenizer(Path(ENGLISH))
    vocabulary = load_tokenizer(tokenizer, _LOOKED_AT).get_vocab()
    if not is_english(task.texts(), vocabulary):
        return MULTILINGUAL
    return ENGLISH_PAIRS if len(task.columns("text")) > 1 else ENGLISH


def _columns_for(name: str, kind: str, task: Task) -> list[Guess]:
    found = task.columns(kind)
    if kind == "image" and (len(found) != 1 or task.targets[0].type == "mask"):
        raise Error(f"{name} is for one image in each row, and a target that is not a mask.")
    if not found:
        raise Error(f"{name} is for text, and no column has any. Name one with --type COLUMN=text.")
    return found


def _should_tune(kind: str, task: Task) -> bool:
    """Frozen features cannot compare two texts, nor tell where an entity ends."""
    if task.has_tags or len(task.columns(kind)) > 1:
        return True
    return task.rows >= _ROWS_TO_TUNE[kind] * sum(each.size or 4 for each in task.targets)


def _tuning(rate: float, steps: float, rows: int) -> Tuning:
    batch_size = min(size_for(int(steps), _BATCH_SIZES), 16 if rows < _FEW_ROWS else 32)
    batches = math.ceil(rows / batch_size)
    fewest = size_for(batches, {300: 3, 1500: 2, math.inf: 1})
    return Tuning(
        rate, batch_size, min(max(math.ceil(_WANTED_STEPS / batches), fewest), _MOST_PASSES)
    )


def _resnet(name: str, task: Task, fine_tune: bool | None) -> Backbone:
    (image,) = _columns_for(name, "image", task)
    config = yaml_format.parse(examples()[name].read_text("utf-8"), Source(name))
    assert isinstance(config, TrainerConfig)
    layers = config.model.layers
    del layers[[layer.name for layer in layers].index("features") + 1 :]
    config.ClearField("training")
    config.data.columns[0].column[:] = [image.name]
    early = ("_conv1.*", "_bn1.*", "_layer1.*", "_layer2.*", "_layer3.*")
    backbone = Backbone(name, config, [image], "features", ("_conv1.*", "_bn1.*", "_layer*"))
    backbone.taken = ("fc",)
    if _should_tune("image", task) if fine_tune is None else fine_tune:
        backbone.parameters = ("_layer4.*",)
        backbone.always_frozen = early
        backbone.tuning = _tuning(1e-3, 1, task.rows)
    return backbone


def _body_rate(body: Body, task: Task) -> float:
    """The wider a model, the lower the rate that it can take."""
    width = next(layer.size for layer in body.net.config.model.layers if layer.size)
    rate: float = 1e-4 * min(384 / width, 2) ** 1.5
    if body.family.kind == "vision":
        return rate / 5
    return 2 * rate if task.has_tags else rate


def _mean_steps(body: Body, task: Task) -> float:
    if body.family.kind == "vision":
        return body.most_steps
    tokenizer = load_tokenizer(body.net.config.data.assets[0].text, body.entry.max_length)
    return statistics.mean(map(len, tokenizer.encode_batch(task.texts())))


def _transformer(name: str, task: Task, fine_tune: bool | None) -> Backbone:
    body = huggingface.read_body(Path(name))
    config = body.net.config
    kind = "image" if body.family.kind == "vision" else "text"
    reads = _columns_for(name, kind, task)
    body.entry.column[:] = [each.name for each in reads]
    config.weights = body.files.pinned
    is_tuned = _should_tune(kind, task) if fine_tune is None else fine_tune
    if task.has_tags:
        output = heads.add_words(body)
    elif is_tuned and kind == "text":
        output = add_pooling(body.net, "mean", "body.pooled", STEPS)
    else:
        output = heads.add_features(body)
    backbone = Backbone(body.files.name, config, reads, output, ("_body.*",))
    backbone.steps = _mean_steps(body, task)
    if is_tuned:
        # The table is half of a small model, and each update would go through all of it.
        backbone.always_frozen = (f"_{TOKEN_VECTORS}.*",) if kind == "text" else ()
        backbone.tuning = _tuning(_body_rate(body, task), backbone.steps, task.rows)
        return backbone
    for layer in config.model.layers:  # so that the features are the same in every pass
        layer.ClearField("drop_rate")
        layer.ClearField("attention_drop_rate")
    return backbone


def _rough_time(seconds: float) -> str:
    if seconds < 90:
        return "a minute" if seconds > 30 else "half a minute"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.0f} hours"


def measure(backbone: Backbone, rows: int, how: str, times: int) -> str:
    """Fills in its width, and returns what to tell the user of it.

    Training takes as long as so many `times` a forward pass over the rows.
    """
    graph = prepare(open_config(backbone.config)).graph
    backbone.width = graph.values[backbone.output].size
    size = sum(each.size for each in graph.parameters.values())
    row = sum(
        node.layer.flops * (backbone.steps if node.name in graph.sequences else 1)
        for node in graph.nodes()
    )
    cores = available_cores()
    seconds = times * rows * row / (cores * _FLOPS_OF_A_CORE)
    licence = (
        f", under the {_LICENCES[backbone.name]} licence" if backbone.name in _LICENCES else ""
    )
    return (
        f"It starts from {backbone.name}: {size / 1e6:.3g} million parameters, "
        f"{4 * size / 1e6:,.0f} MB{licence}.\nThat model {how}. Training takes about "
        f"{_rough_time(seconds)} on {'this core' if cores == 1 else f'these {cores} cores'}."
    )


def backbone_for(name: str, task: Task, fine_tune: bool | None) -> Backbone:
    """The model that --pretrained names. `fine_tune` overrules what the data suggests."""
    name = _picked(task) if name == AUTO else name
    if name in _RESNETS:
        backbone = _resnet(name, task, fine_tune)
    elif huggingface.is_model(Path(name)):
        backbone = _transformer(name, task, fine_tune)
    else:
        raise refuse_name(name, _RESNETS)
    how, times = "stays frozen; --fine-tune trains it", 1
    if backbone.tuning:
        how = "is fine-tuned; --no-fine-tune freezes it"
        times = 3 * backbone.tuning.passes * (2 if task.rows < ROWS_WORTH_A_SLOW_REFIT else 1)
    backbone.about = measure(backbone, task.rows, how, times)
    return backbone


def refuse_name(name: str, others: Sequence[str] = ()) -> Error:
    """The error for a --pretrained that names no model."""
    hint = suggest(name, [AUTO, *others])
    if "/" in name and not os.path.exists(name):
        hint = f"Did you mean hf:{name}?"
    return Error(
        f"--pretrained is {name!r}, which is neither hf:OWNER/NAME nor a folder with a "
        f"config.json. {hint}"
    )
