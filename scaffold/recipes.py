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


class Recipe:
    """Writes the layers and the columns into a draft, and chooses how to train them."""

    def __init__(self, survey: Survey) -> None:
        self._survey, self.draft = survey, Draft()
        self.parameters: list[dict[str, Any]] = []
        self.backbone = pretrained.backbone(survey.pretrained) if survey.pretrained else None
        if self.backbone:
            self.draft.reserve(self.backbone.layers)
        self._kinds = {each.type for each in survey.inputs}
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

    def _data(self, guess: Guess, **fields: Any) -> str:
        settings = dict(guess.settings)
        name = self.draft.layer("data", guess.name, **fields)
        self.draft.column(name, guess.type, settings.pop("column", [guess.name]), **settings)
        return name

    def _table(self) -> list[str]:
        """The columns that are a few numbers each, side by side in one layer."""
        groups: dict[str, list[Guess]] = {}
        for each in self._survey.inputs:
            if each.type in ("number", "date", "labels") or (
                each.type == "category" and each.size <= MOST_ONE_HOT
            ):
                alone = each.name * (each.type in ("date", "labels"))
                groups.setdefault(f"{each.type} {each.settings} {alone}", []).append(each)
        if not groups:
            return []
        name = self.draft.layer("data", "table", "its columns are scaled or one-hot")
        for guesses in groups.values():
            self.draft.column(name, guesses[0].type, self._abridged(guesses), **guesses[0].settings)
        return [name]

    def _abridged(self, guesses: Sequence[Guess]) -> list[str]:
        names, survey = [each.name for each in guesses], self._survey
        stem = names[0].partition("[")[0] + "["
        others = {each.name for each in (*survey.inputs, *survey.dropped)}.difference(names)
        if len(names) > _MOST_LISTED and not others:
            return ["*"]
        is_matrix = all(name.startswith(stem) for name in names) and not any(
            n.startswith(stem) for n in others
        )
        return [stem + "*]"] if is_matrix and len(names) > 1 else names

    def _branches(self) -> list[str]:
        vectors, layer = self._table(), self.draft.layer
        for guess in self._survey.inputs:
            if guess.type == "category" and guess.size > MOST_ONE_HOT:
                self._data(guess)
                vectors.append(self._embedding(guess, min(32, 4 * round(guess.size**0.25)), 0.1))
            elif guess.type in ("text", "tokens"):
                vectors.append(self._bag(guess))
            elif guess.type == "image":
                vectors.append(self._convolutions(guess))
            elif guess.type == "series":
                self._data(guess)
                for length in (7, 5, 3):
                    layer("sequence_conv", size=64, context_length=length, bias=False)
                    last = layer(
                        "batch_norm", f"{guess.name} steps" * (length == 3), active_type="relu"
                    )
                vectors.append(layer("average", f"{guess.name} mean"))
                vectors.append(layer("max", f"{guess.name} peak", inputs=last))
        return vectors

    def _embedding(self, guess: Guess, size: int, spread: float, **fields: Any) -> str:
        name = self.draft.layer("embedding", f"{guess.name} vectors", size=size, **fields)
        self.parameters.append({"name": f"_{name}.w0", "initial_std": spread})
        return name

    def _bag(self, guess: Guess) -> str:
        rows = self._survey.rows
        if guess.settings.get("characters"):
            self._data(guess)
            self._embedding(guess, 32, 0.5)
            self.draft.layer("sequence_conv", size=128, context_length=3, active_type="relu")
            return self.draft.layer("max", f"{guess.name} peak", drop_rate=0.3)
        guess.settings |= {"min_count": 1 + (rows > 20_000), "max_vocabulary": 50_000}
        if guess.type == "text":
            guess.settings["pairs"] = min(
                1 << 18, 1 << math.ceil(math.log2(rows * max(guess.size, 1)))
            )
        self._data(guess)
        classes = sum(each.size or 8 for each in self._survey.targets)
        self._embedding(
            guess, 8 if classes <= 8 else 16 if classes <= 40 else 32, 0.01, drop_rate=0.5
        )
        return self.draft.layer("average", f"{guess.name} mean", average_strategy="squarerootn")

    def _convolution(self, filters: int, name: str = "") -> str:
        self.draft.layer(
            "exconv", num_filters=filters, conv_conf={"filter_size": 3, "padding": 1}, bias=False
        )
        return self.draft.layer("batch_norm", name, active_type="relu")

    def _convolutions(self, guess: Guess) -> str:
        _, height, width = shape = self._survey.shapes[guess.name]
        self._data(guess, shape=shape)
        if self.backbone:
            self.draft.layers += self.backbone.layers
            self.parameters += ({"name": each, "is_static": True} for each in pretrained.FROZEN)
            return pretrained.FEATURES
        side, filters = min(height, width), 16 if height * width > 1600 else 32
        while side >= 6:
            self._convolution(filters)
            self.draft.layer("pool", pool_conf={"size_x": 2})
            side, filters = side // 2, min(2 * filters, 128)
        return self._convolution(filters, f"{guess.name} features")

    def _trunk(self, vectors: list[str]) -> dict[str, Any]:
        """Returns what a head is to read."""
        if self._kinds <= {"text", "tokens", "series"}:
            return {"inputs": vectors}
        if self._kinds == {"image"}:
            joined = {"inputs": vectors} if len(vectors) > 1 else {}
            kind = "concat" if joined else "dropout"
            return {"inputs": self.draft.layer(kind, "hidden", **joined, drop_rate=0.3)}
        size = 64 if self._survey.rows < 1000 else 128 if self._survey.rows < 100_000 else 256
        drop = {"drop_rate": 0.2} if self._survey.rows < 100_000 else {}
        self.draft.layer("fc", inputs=vectors, size=size, active_type="relu", **drop)
        return {"inputs": self.draft.layer("fc", "hidden", size=size, active_type="relu", **drop)}

    def _heads(self, reading: dict[str, Any]) -> None:
        for guess in self._survey.targets:
            activation, cost = {
                "category": ({"active_type": "softmax"}, "cross_entropy"),
                "labels": ({"active_type": "sigmoid"}, "multi_binary_label_cross_entropy"),
                "number": ({}, "square_error"),
            }[guess.type]
            self._cost(cost, self.draft.layer("fc", "out", _SIZED, **reading, **activation), guess)

    def _cost(self, kind: str, prediction: str, guess: Guess, **fields: Any) -> None:
        weights = self._survey.class_weights.get(guess.name)
        inputs = [prediction, self._data(guess, **fields)]
        self.draft.layer(
            kind, "cost", inputs=inputs, **({"class_weights": weights} if weights else {})
        )

    def _forecaster(self) -> None:
        survey, draft = self._survey, self.draft
        names, known = [each.name for each in survey.targets], self._branches()
        if others := [each.name for each in survey.inputs if each.type == "window"]:
            known.append(draft.layer("data", "others", "the earlier rows of the other columns"))
            draft.column(known[-1], "window", others, **survey.window)
        history = draft.layer("data", "history", "the earlier rows, oldest first")
        draft.column(history, "window", names, **survey.window)
        steps = draft.layer("reshape", "steps", shape=[-1, len(names)])
        latest = draft.layer("slice", "latest", start=-1)
        known.append(
            draft.layer(
                "elementwise_sub",
                "changes",
                "so that the level does not matter",
                inputs=[steps, latest],
            )
        )
        hidden = draft.layer(
            "fc", "hidden", inputs=known, size=32, active_type="relu", drop_rate=0.2
        )
        change = draft.layer("fc", "change", _SIZED, inputs=[hidden, *known, history], bias=False)
        self.parameters.append({"name": f"_{change}.*", "initial_std": 0})
        target = Guess(names[0], "number", settings={"column": names})
        self._cost("square_error", draft.layer("addto", "out", inputs=[change, latest]), target)

    def _tagger(self, tags: Guess) -> None:
        vectors = []
        for guess in self._survey.inputs:
            if guess.type in ("tokens", "text", "category"):
                guess.type = "tokens"
                guess.settings = {
                    k: v for k, v in guess.settings.items() if k in ("lowercase", "min_count")
                }
                self._data(guess)
                vectors.append(
                    self.draft.layer(
                        "embedding",
                        f"{guess.name} vectors",
                        size=32 if 0 < guess.size <= 200 else 64,
                    )
                )
        if not vectors:
            raise Error("tags need a column of tokens to go with. Name it: --type COLUMN=tokens.")
        self.draft.layer("concat", inputs=vectors, drop_rate=0.3)
        self.draft.layer("lstm", size=128, bidirectional=True, drop_rate=0.3)
        self._cost("crf", self.draft.layer("fc", "scores", _SIZED), tags)

    def _segmenter(self, mask: Guess) -> None:
        """A U-Net."""
        draft, shapes = self.draft, self._survey.shapes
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

    def training(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The optimizer and training sections."""
        rows, target = self._survey.rows, self._survey.targets[0].type
        size = (
            16
            if rows < 500
            else 32
            if rows < 5000
            else 64
            if rows < 20_000
            else 128
            if rows < 200_000
            else 256
        )
        size = {"mask": 8, "tokens": 32}.get(
            target, min(size, 64) if "image" in self._kinds else size
        )
        if "text" in self._kinds and rows >= 5000:  # each update goes through a large table
            size = max(size, 128)
        steps = math.ceil(rows / size)
        # Small data makes few steps in a pass, so it takes more passes to tell a plateau.
        patience = max(
            3, min(30, math.ceil((300 if self._kinds & {"text", "tokens"} else 600) / steps))
        )
        optimizer = {"learning_method": "adamw", "learning_rate": 0.003, "decay_rate": 0.05}
        if target == "tokens":
            optimizer |= {"decay_rate": 0, "gradient_clipping_norm": 5}
        if self.backbone:  # it starts near its goal, and a pass is slow
            optimizer["learning_rate"], patience = 0.001, min(patience, 5)
        optimizer["average_decay"] = round(1 - 1 / min(max(steps, 25), 500), 3)
        return optimizer, {"batch_size": size, "num_passes": 10 * patience, "patience": patience}
