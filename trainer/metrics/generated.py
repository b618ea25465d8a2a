"""The scores of a sequence-to-sequence model, on what it generates by itself."""

from __future__ import annotations

from collections import Counter
from typing import Any

from oarlock.data.dataset import Batch
from oarlock.layers.rows import spans
from oarlock.model.generation.outputs import Transducer, symbols_text
from oarlock.model.preprocessing import open_pipeline
from oarlock.model.resolved import ResolvedConfig
from oarlock.runtime.engine import Engine
from oarlock.trainer.metrics.sequence_scores import edit_distance
from oarlock.values.ragged import Ragged

NAMES = ("exact_match", "token_error_rate")
_EXAMPLES = 4  # of right rows, and as many of wrong ones


class GeneratedScores:
    """The share of rows that are exactly right, and the edits for each token of the truth."""

    def __init__(self, resolved: ResolvedConfig) -> None:
        self.transducer = Transducer(resolved)
        encoders = (
            open_pipeline(resolved.as_config).encoders if resolved.config.data.columns else []
        )
        self._sources = {
            each.entry.layer: each.target_info()
            for each in encoders
            if each.entry.type == "symbols"
            and each.entry.layer in self.transducer.generator.context
        }
        self.reset()

    def reset(self) -> None:
        self.counts = Counter[str]()
        self._examples: dict[bool, list[dict[str, str]]] = {True: [], False: []}

    def add(self, engine: Engine, batch: Batch) -> None:
        transducer = self.transducer
        truths = self._rows(batch, transducer.target)
        for row, (found, truth) in enumerate(
            zip(transducer.ids(engine, batch), truths, strict=True)
        ):
            is_right = found == truth
            edits = 0 if is_right else edit_distance(found, truth)
            self.counts.update(rows=1, right=int(is_right), edits=edits, tokens=len(truth))
            if len(self._examples[is_right]) < _EXAMPLES:
                given = (
                    symbols_text(i, self._rows(batch, n)[row]) for n, i in self._sources.items()
                )
                texts = " | ".join(given), transducer.text(truth), transducer.text(found)
                example = dict(zip(("input", "truth", "prediction"), texts, strict=True))
                self._examples[is_right].append(example)

    def _rows(self, batch: Batch, name: str) -> list[list[int]]:
        ids = batch[name]
        if not isinstance(ids, Ragged):
            return list(map(self.transducer.without_end, ids.reshape(len(ids), -1).tolist()))
        flat = ids.values.reshape(-1).tolist()
        return [self.transducer.without_end(flat[span]) for span in spans(ids.lengths)]

    def result(self) -> dict[str, float]:
        counts = self.counts
        shares = (
            counts["right"] / max(counts["rows"], 1),
            counts["edits"] / max(counts["tokens"], 1),
        )
        return dict(zip(NAMES, shares, strict=True))

    def details(self) -> dict[str, Any]:
        return {"examples": self._examples[True] + self._examples[False]}
