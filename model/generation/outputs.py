"""What a sequence-to-sequence model makes of each sample."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from oarlock.data.dataset import Column
from oarlock.data.encoders.base import TargetInfo
from oarlock.data.encoders.symbols import text_of_symbols
from oarlock.model.generation.generator import Generator
from oarlock.model.generation.search import Search
from oarlock.model.preprocessing import target_infos
from oarlock.model.resolved import ResolvedConfig
from oarlock.runtime.engine import Engine


class Transducer:
    """A model that generates from its other inputs, with the symbols that its ids stand for."""

    def __init__(self, resolved: ResolvedConfig) -> None:
        graph = resolved.graph
        self.generator = Generator(resolved.config, graph)
        self.search = self.generator.search()
        scored = self.generator.settings.probabilities
        costs = (node for node in graph.nodes() if node.is_cost and node.inputs[0] == scored)
        self.target = next((name for node in costs for name in node.inputs[1:]), "")
        self._info = target_infos(resolved.as_config).get(self.target, TargetInfo())

    def ids(
        self,
        engine: Engine,
        batch: Mapping[str, Column],
        search: Search | None = None,
        first: int = 0,
    ) -> list[list[int]]:
        """The best result for each sample, without its end."""
        context = {name: batch[name] for name in self.generator.context}
        prompts = [()] * len(next(iter(context.values())))
        found = self.generator.results(engine, prompts, search or self.search, context, first)
        return [self.without_end(each[0].ids.tolist()) if each else [] for each in found]

    def without_end(self, ids: list[int]) -> list[int]:
        return ids[:-1] if ids and ids[-1] in self.search.eos_ids else ids

    def text(self, ids: Sequence[int]) -> str:
        return symbols_text(self._info, ids)


def symbols_text(info: TargetInfo, ids: Sequence[int]) -> str:
    """The text of these ids; or the ids themselves, if they have no names."""
    symbols = (info.classes[each] if info.classes else str(each) for each in ids)
    return text_of_symbols(symbols, info.separator)
