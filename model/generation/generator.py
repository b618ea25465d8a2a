"""The Generator: from a feed or from prompts to the ids that a model continues with."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.data.dataset import Column, Dataset
from oarlock.data.encoders.symbols import UNKNOWN_SYMBOL
from oarlock.errors import DataError, Error
from oarlock.graph.graph import Graph
from oarlock.graph.predictions import predictions_of
from oarlock.graph.stepwise import split_for_generation
from oarlock.kernels.types import Array
from oarlock.layers.sequences.attention import Attend
from oarlock.model.generation.search import Result, Search, beam_search, results_of, single_paths
from oarlock.proto import TrainerConfig
from oarlock.proto.model_config_pb2 import GenerationConfig
from oarlock.runtime.engine import Engine
from oarlock.runtime.stepper import Stepper
from oarlock.system.resources import shortage
from oarlock.values.feed import Feed, checked, require_names
from oarlock.values.ragged import Ragged


def generation_of(config: TrainerConfig, graph: Graph) -> GenerationConfig | None:
    """The model's `generation`, or the one that a language model's data implies."""
    if graph.config.HasField("generation"):
        return copy.deepcopy(graph.config.generation)
    data = config.data
    columns = {entry.type: entry for entry in data.columns}
    found = GenerationConfig(previous=data.text.layer)
    following = data.text.next_layer
    if "next_subwords" in columns:
        found.previous = columns["subwords"].layer
        found.context_length = columns["subwords"].max_length
        found.bos_id = columns["next_subwords"].end_id
        found.eos_ids.append(found.bos_id)
        following = columns["next_subwords"].layer
    for prediction in predictions_of(graph)[1] if following else ():
        if prediction.target == following and prediction.kind == "classes":
            found.probabilities = prediction.value
            return found
    return None


def generates_from_inputs(graph: Graph) -> bool:
    """Whether the model turns other data into a sequence, as a translator does."""
    config = graph.config
    return (
        config.HasField("generation") and len(graph.data_for([config.generation.probabilities])) > 1
    )


class Generator:
    """A model's way to generate, for any engine that has its graph."""

    def __init__(self, config: TrainerConfig, graph: Graph) -> None:
        if (settings := generation_of(config, graph)) is None:
            raise Error(
                f"{graph.source.name}: this model does not generate. That takes a language model, "
                "or `generation` in the model's config."
            )
        self.settings = settings
        self._model = split_for_generation(graph, settings.probabilities, settings.previous)
        self._data = graph.data
        self.context = graph.data_for([settings.probabilities])  # the other data that it reads
        del self.context[settings.previous]
        self.context_length = self._context_length(config)
        self._banned: list[int] = []  # the ids that stand for any unknown token
        if config.data.HasField("text") and not config.data.text.subwords:
            self._banned = [0]
        elif any(entry.type == "previous_symbols" for entry in config.data.columns):
            self._banned = [UNKNOWN_SYMBOL]

    def _context_length(self, config: TrainerConfig) -> int:
        """The most ids that the model can read, or 0 for any number."""
        layers = [op.layer for op in self._model.steps]
        limits = [self.settings.context_length, *(layer.max_length for layer in layers)]
        is_trained_on_stretches = config.data.HasField("text") and not self.settings.context_length
        if is_trained_on_stretches and any(isinstance(layer, Attend) for layer in layers):
            limits.append(config.data.text.steps)
        return min(filter(None, limits), default=0)

    def search(self, **options: Any) -> Search:
        """The search that the config describes, with those of these options that are not None."""
        settings = self.settings
        given = {key: value for key, value in options.items() if value is not None}
        own = {key: getattr(settings, key) for key in ("max_length", "log_prob", "drops_finished")}
        own |= {"eos_ids": tuple(settings.eos_ids), "banned_ids": self._banned}
        if not given.keys() & {"temperature", "top_k", "top_p"}:
            own |= {"beam_size": settings.beam_size, "num_results": settings.num_results}
        return Search(**own | given)

    def limits(self, prompts: Sequence[Sequence[int]], search: Search) -> Array:
        """The most ids that may follow each prompt."""
        lengths = np.array([max(len(each), 1) for each in prompts])
        room = self.context_length - lengths
        if not self.context_length:
            return np.full(len(prompts), search.max_length)
        if room.min() < 1:
            which = f"prompt {room.argmin() + 1}" if len(prompts) > 1 else "the prompt"
            raise DataError(
                f"{which} has {lengths.max():,} tokens, and the model reads at most "
                f"{self.context_length:,}, with those that it writes. Shorten it."
            )
        limits: Array = np.minimum(room, search.max_length)
        return limits

    def from_feed(self, engine: Engine, feed: Feed, search: Search) -> list[list[Result]]:
        """The results for each sample, best first. Only a model with no context takes prompts."""
        name = self.settings.previous
        require_names(feed, self.context or [name], self._data)
        if self.context:
            columns = {key: _as_column(key, self._data, feed[key]) for key in self.context}
            if len(counts := {len(each) for each in columns.values()}) > 1:
                raise DataError(f"the feed's arrays have {sorted(counts)} samples. Give as many.")
            return self.results(engine, [()] * counts.pop(), search, columns)
        array, rows, *_ = checked(name, self._data[name], feed[name])
        ends = np.arange(rows.total) + 1 if rows.lengths is None else rows.lengths.cumsum()
        return self.results(engine, np.split(array.reshape(-1), ends[:-1]), search)

    def results(
        self,
        engine: Engine,
        prompts: Sequence[Any],
        search: Search,
        context: Mapping[str, Column] | None = None,
        first: int = 0,
    ) -> list[list[Result]]:
        """The results for each prompt of ids, best first. `first` is the number of the first."""
        if search.beam_size == 1:
            return results_of(self.steps(engine, prompts, search, context, first))
        return beam_search(*self._start(engine, prompts, search, context))

    def steps(
        self,
        engine: Engine,
        prompts: Sequence[Any],
        search: Search,
        context: Mapping[str, Column] | None = None,
        first: int = 0,
    ) -> Iterator[tuple[Array, Array]]:
        """The ids of a search with no beam, as they come."""
        return single_paths(*self._start(engine, prompts, search, context), first)

    def _start(
        self,
        engine: Engine,
        prompts: Sequence[Any],
        search: Search,
        context: Mapping[str, Column] | None,
    ) -> tuple[Stepper, Search, Array]:
        settings = self.settings
        limits = self.limits(prompts, search)
        samples = np.arange(len(prompts)).repeat(search.beam_size)
        own = [prompts[k] if len(prompts[k]) else [settings.bos_id] for k in samples.tolist()]
        ids = Ragged(np.concatenate(own), list(map(len, own)))
        longest = int((ids.lengths + limits[samples]).max())
        if not engine.kernels.is_remote:  # a device reports its own shortage
            self._require_room(len(samples) * longest)
        repeated = Dataset(context).batch(samples) if context else {}
        fed = {name: checked(name, self._data[name], each) for name, each in repeated.items()}
        names = settings.probabilities, settings.previous
        return Stepper(engine, self._model, names, fed, ids, longest), search, limits

    def _require_room(self, rows: int) -> None:
        layers = (op.layer for op in self._model.steps)
        heads = [each.heads for each in layers if isinstance(each, Attend) and each.heads.causal]
        if problem := shortage(rows * sum(8 * each.keys * each.size for each in heads)):
            raise Error(f"generating so much needs {problem}. Lower max_length or beam_size.")


def _as_column(name: str, specs: Mapping[str, Any], fed: Any) -> Column:
    array = checked(name, specs[name], fed).array
    return fed if isinstance(fed, Ragged) else array
