"""A model for each kind of data: a branch for each input, and a head for each target."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock.errors import Error
from oarlock.scaffold import pretrained
from oarlock.scaffold.column_types import MOST_ONE_HOT, Guess
from oarlock.scaffold.draft import Draft
from oarlock.scaffold.survey import Survey

_SIZED = "the data gives its size"
_MOST_LISTED = 30
# Each size is for counts below its limit.
_BATCH_SIZES = {500: 16, 5000: 32, 20_000: 64, 200_000: 128, math.inf: 256}  # by rows
_HIDDEN_SIZES = {1000: 64, 100_000: 128, math.inf: 256}  # by rows
_WORD_VECTOR_SIZES = {9: 8, 41: 16, math.inf: 32}  # by classes
_HEADS: dict[str, tuple[dict[str, str], str]] = {  # by the target's type: activation and cost
    "category": ({"active_type": "softmax"}, "cross_entropy"),
    "labels": ({"active_type": "sigmoid"}, "multi_binary_label_cross_entropy"),
    "number": ({}, "square_error"),
}


def _size_for(count: int, sizes: dict[float, int]) -> int:
    return next(size for limit, size in sizes.items() if count < limit)


class Recipe:
    """The layers, the columns and the training settings for a survey. They are in `draft`."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._kinds = {each.type for each in survey.inputs}
        self._backbone = pretrained.backbone(survey.pretrained) if survey.pretrained else None
        reserved = []
        if self._backbone:
            reserved = [pretrained.OLD_HEAD, *(each.name for each in self._backbone.model.layers)]
        self.draft = Draft(reserved)
        targets = {each.type for each in survey.targets}
        if targets & {"mask", "tokens"} and len(survey.targets) > 1:
            raise Error(
                "masks or tags must be the only target here. Add the others to the config by hand."
            )
        if "mask" in targets:
            self._segmenter(survey.targets[0])
        elif "tokens" in targets:
            self._tagger(survey.targets[0])
        elif survey.window:
            self._forecaster()
        else:
            self._heads(self._trunk(self._branches()))
        self._training()

    def _data(self, guess: Guess, **fields: Any) -> str:
        """Adds a column's own data layer, and returns its name."""
        settings = dict(guess.settings)
        name = self.draft.layer("data", guess.name, **fields)
        self.draft.column(name, guess.type, settings.pop("column", [guess.name]), **settings)
        return name

    def _table(self) -> list[str]:
        """The data layer, if any, of the columns that are a few numbers each, side by side."""
        groups: dict[str, list[Guess]] = {}
        for each in self._survey.inputs:
            is_one_hot = each.type == "category" and each.size <= MOST_ONE_HOT
            if each.type in ("date", "labels"):  # an entry of these types reads one column
                groups[f"{each.type} {each.name}"] = [each]
            elif each.type == "number" or is_one_hot:
                groups.setdefault(f"{each.type} {each.settings}", []).append(each)
        if not groups:
            return []
        name = self.draft.layer("data", "table", "its columns are scaled or one-hot")
        for guesses in groups.values():
            self.draft.column(name, guesses[0].type, self._abridged(guesses), **guesses[0].settings)
        return [name]

    def _abridged(self, guesses: Sequence[Guess]) -> list[str]:
        """The names of some columns, or a pattern that matches just those."""
        survey = self._survey
        names = [each.name for each in guesses]
        others = {each.name for each in (*survey.inputs, *survey.dropped)}.difference(names)
        if len(names) > _MOST_LISTED and not others:
            return ["*"]
        stem = names[0].partition("[")[0] + "["
        is_matrix = len(names) > 1 and all(name.startswith(stem) for name in names)
        if is_matrix and not any(name.startswith(stem) for name in others):
            return [stem + "*]"]
        return names

    def _branches(self) -> list[str]:
        """Adds the layers that make a vector of each input, and returns the vectors' names."""
        vectors = self._table()
        for guess in self._survey.inputs:
            if guess.type == "category" and guess.size > MOST_ONE_HOT:
                self._data(guess)
                vectors.append(self._embedding(guess, min(32, 4 * round(guess.size**0.25)), 0.1))
            elif guess.type in ("text", "tokens"):
                vectors.append(self._text_branch(guess))
            elif guess.type == "image":
                vectors.append(self._image_branch(guess))
            elif guess.type == "series":
                vectors += self._series_branch(guess)
        return vectors

    def _embedding(self, guess: Guess, size: int, spread: float, **fields: Any) -> str:
        name = self.draft.layer("embedding", f"{guess.name} vectors", size=size, **fields)
        self.draft.parameter(f"_{name}.w0", initial_std=spread)
        return name

    def _series_branch(self, guess: Guess) -> list[str]:
        layer = self.draft.layer
        self._data(guess)
        for length, name in ((7, ""), (5, ""), (3, f"{guess.name} steps")):
            layer("sequence_conv", size=64, context_length=length, bias=False)
            last = layer("batch_norm", name, active_type="relu")
        mean = layer("average", f"{guess.name} mean")
        return [mean, layer("max", f"{guess.name} peak", inputs=[last])]

    def _text_branch(self, guess: Guess) -> str:
        """A convolution over characters, or else a bag of words and of their pairs."""
        rows = self._survey.rows
        if guess.settings.get("characters"):
            self._data(guess)
            self._embedding(guess, 32, 0.5)
            self.draft.layer("sequence_conv", size=128, context_length=3, active_type="relu")
            return self.draft.layer("max", f"{guess.name} peak", drop_rate=0.3)
        guess.settings |= {"min_count": 2 if rows > 20_000 else 1, "max_vocabulary": 50_000}
        if guess.type == "text":
            bits = math.ceil(math.log2(rows * max(guess.size, 1)))
            guess.settings["pairs"] = 1 << min(bits, 18)
        self._data(guess)
        classes = sum(each.size or 8 for each in self._survey.targets)
        self._embedding(guess, _size_for(classes, _WORD_VECTOR_SIZES), 0.01, drop_rate=0.5)
        return self.draft.layer("average", f"{guess.name} mean", average_strategy="squarerootn")

    def _convolution(self, filters: int, name: str = "") -> str:
        self.draft.layer(
            "exconv", num_filters=filters, conv_conf={"filter_size": 3, "padding": 1}, bias=False
        )
        return self.draft.layer("batch_norm", name, active_type="relu")

    def _image_branch(self, guess: Guess) -> str:
        _, height, width = shape = self._survey.shapes[guess.name]
        self._data(guess, shape=shape)
        if self._backbone:
            self.draft.config.weights = self._backbone.weights
            self.draft.config.model.MergeFrom(self._backbone.model)
            for pattern in pretrained.FROZEN:
                self.draft.parameter(pattern, is_static=True)
            return pretrained.FEATURES
        side = min(height, width)
        filters = 16 if height * width > 1600 else 32
        while side >= 6:
            self._convolution(filters)
            self.draft.layer("pool", pool_conf={"size_x": 2})
            side //= 2
            filters = min(2 * filters, 128)
        return self._convolution(filters, f"{guess.name} features")

    def _trunk(self, vectors: list[str]) -> list[str]:
        """Adds the layers that the heads share, and returns what a head is to read."""
        layer = self.draft.layer
        if self._kinds <= {"text", "tokens", "series"}:
            return vectors
        if self._kinds == {"image"} and len(vectors) > 1:
            return [layer("concat", "hidden", inputs=vectors, drop_rate=0.3)]
        if self._kinds == {"image"}:
            return [layer("dropout", "hidden", drop_rate=0.3)]
        size = _size_for(self._survey.rows, _HIDDEN_SIZES)
        fields: dict[str, Any] = {"size": size, "active_type": "relu"}
        if self._survey.rows < 100_000:
            fields["drop_rate"] = 0.2
        layer("fc", inputs=vectors, **fields)
        return [layer("fc", "hidden", **fields)]

    def _heads(self, inputs: list[str]) -> None:
        for guess in self._survey.targets:
            activation, cost = _HEADS[guess.type]
            prediction = self.draft.layer("fc", "out", _SIZED, inputs=inputs, **activation)
            self._cost(cost, prediction, guess)

    def _cost(self, kind: str, prediction: str, guess: Guess, **fields: Any) -> None:
        weights = self._survey.class_weights.get(guess.name, [])
        inputs = [prediction, self._data(guess, **fields)]
        self.draft.layer(kind, "cost", inputs=inputs, class_weights=weights)

    def _forecaster(self) -> None:
        """A network that predicts the change from the latest row, and starts at no change."""
        survey = self._survey
        draft = self.draft
        names = [each.name for each in survey.targets]
        known = self._branches()
        window: dict[str, Any] = survey.window
        if others := [each.name for each in survey.inputs if each.type == "window"]:
            known.append(draft.layer("data", "others", "the earlier rows of the other columns"))
            draft.column(known[-1], "window", others, **window)
        history = draft.layer("data", "history", "the earlier rows, oldest first")
        draft.column(history, "window", names, **window)
        steps = draft.layer("reshape", "steps", shape=[-1, len(names)])
        latest = draft.layer("slice", "latest", start=-1)
        why = "so that the level does not matter"
        known.append(draft.layer("elementwise_sub", "changes", why, inputs=[steps, latest]))
        hidden = draft.layer(
            "fc", "hidden", inputs=known, size=32, active_type="relu", drop_rate=0.2
        )
        change = draft.layer("fc", "change", _SIZED, inputs=[hidden, *known, history], bias=False)
        draft.parameter(f"_{change}.*", initial_std=0)
        target = Guess(names[0], "number", settings={"column": names})
        self._cost("square_error", draft.layer("addto", "out", inputs=[change, latest]), target)

    def _tagger(self, tags: Guess) -> None:
        """A bidirectional LSTM with a CRF."""
        vectors = []
        for guess in self._survey.inputs:
            if guess.type in ("tokens", "text", "category"):
                guess.type = "tokens"
                guess.settings = {
                    k: v for k, v in guess.settings.items() if k in ("lowercase", "min_count")
                }
                self._data(guess)
                size = 32 if 0 < guess.size <= 200 else 64
                vectors.append(self.draft.layer("embedding", f"{guess.name} vectors", size=size))
        if not vectors:
            raise Error("tags need a column of tokens to go with. Name it: --type COLUMN=tokens.")
        self.draft.layer("concat", inputs=vectors, drop_rate=0.3)
        self.draft.layer("lstm", size=128, bidirectional=True, drop_rate=0.3)
        self._cost("crf", self.draft.layer("fc", "scores", _SIZED), tags)

    def _segmenter(self, mask: Guess) -> None:
        """A U-Net."""
        draft = self.draft
        shapes = self._survey.shapes
        images = [each for each in self._survey.inputs if each.type == "image"]
        names = [
            self._data(each, shape=[shapes[each.name][0], *shapes[mask.name]]) for each in images
        ]
        if len(names) > 1:
            draft.layer("concat", inputs=names)
        levels: list[tuple[int, str]] = []
        for filters in (16, 32, 48):
            levels.append((filters, self._convolution(filters, f"level{len(levels)}")))
            draft.layer("pool", pool_conf={"size_x": 2})
        self._convolution(64)
        self._convolution(64)
        for filters, skip in reversed(levels):
            grown = draft.layer(
                "exconvt",
                f"{skip} grown",
                num_filters=filters,
                conv_conf={"filter_size": 2, "stride": 2},
            )
            draft.layer("concat", inputs=[grown, skip])
            self._convolution(filters)
        out = draft.layer(
            "exconv", "out", _SIZED, conv_conf={"filter_size": 1}, active_type="softmax"
        )
        self._cost("cross_entropy", out, mask, shape=shapes[mask.name])

    def _batch_size(self) -> int:
        rows = self._survey.rows
        target = self._survey.targets[0].type
        size = _size_for(rows, _BATCH_SIZES)
        if target == "mask":
            size = 8
        elif target == "tokens":
            size = 32
        elif "image" in self._kinds:
            size = min(size, 64)
        if "text" in self._kinds and rows >= 5000:  # each update goes through a large table
            size = max(size, 128)
        return size

    def _training(self) -> None:
        """Fills in the optimizer and training sections."""
        optimizer = self.draft.config.optimizer
        training = self.draft.config.training
        training.batch_size = self._batch_size()
        steps = math.ceil(self._survey.rows / training.batch_size)
        # Small data makes few steps in a pass, so it takes more passes to tell a plateau.
        patient_steps = 300 if self._kinds & {"text", "tokens"} else 600
        training.patience = max(3, min(30, math.ceil(patient_steps / steps)))
        optimizer.learning_method = "adamw"
        optimizer.learning_rate = 0.003
        optimizer.decay_rate = 0.05
        optimizer.average_decay = round(1 - 1 / min(max(steps, 25), 500), 3)
        if self._survey.targets[0].type == "tokens":
            optimizer.decay_rate = 0
            optimizer.gradient_clipping_norm = 5
        if self._backbone:  # it starts near its goal, and a pass is slow
            optimizer.learning_rate = 0.001
            training.patience = min(training.patience, 5)
        training.num_passes = 10 * training.patience
