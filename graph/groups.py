"""Which layers make up the step of each recurrent group."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from oarlock.errors import ConfigError, suggest
from oarlock.graph.node import Node, layer_of
from oarlock.graph.wiring import layer_error
from oarlock.layers.base import LayerError
from oarlock.layers.registry import layer_type
from oarlock.layers.sequences.groups import EachStep, Memory, RecurrentGroup
from oarlock.proto import ModelConfig
from oarlock.proto.source import Source
from oarlock.values.spec import Spec


class GroupLayers(NamedTuple):
    """The layers of one group's step, by name."""

    starts: list[str]  # its each_step and memory layers, in the config's order
    members: set[str]  # those, all that depends on them, and the layers of any group within


def find_groups(model: ModelConfig, order: Sequence[int], source: Source) -> dict[str, GroupLayers]:
    """The groups of a wired model, each after those within it.

    A layer that only a memory reads is added to its group's inputs. So whatever keeps a layer's
    inputs keeps its whole step.
    """
    return _Search(model, order, source).run()


class _Search:
    def __init__(self, model: ModelConfig, order: Sequence[int], source: Source) -> None:
        self._model = model
        self._source = source
        self._indexes = {model.layers[index].name: index for index in order}
        self._layers = {name: model.layers[index] for name, index in self._indexes.items()}
        self._types = {name: layer_type(layer.type) for name, layer in self._layers.items()}
        self._owners = {  # of the each_step and memory layers, as far as they are known
            name: self._layers[name].within
            for name, kind in self._types.items()
            if kind in (EachStep, Memory)
        }
        self._begun: set[str] = set()
        self._found: dict[str, GroupLayers] = {}

    def run(self) -> dict[str, GroupLayers]:
        groups = [name for name, kind in self._types.items() if kind is RecurrentGroup]
        for name, owner in self._owners.items():
            if owner and owner not in groups:
                problem = f"within is {owner!r}, which is no recurrent_group."
                raise self._error(name, f"{problem} {suggest(owner, groups)}", "within")
        for name in groups:
            self._search(name)
        placed = {name for group in self._found.values() for name in group.starts}
        for name in self._owners:
            if name not in placed:
                problem = "no recurrent_group depends on it. Put one after the step's last layer."
                raise self._error(name, problem)
        for name, group in self._found.items():
            self._require_closed(name, group)
        return self._found

    def _sources(self, name: str) -> list[str]:
        return [layer_of(each.input_layer_name) for each in self._layers[name].inputs]

    def _search(self, group: str) -> None:
        if group in self._begun:
            return
        self._begun.add(group)
        reached: set[str] = set()
        starts: list[str] = []
        self._walk_back(group, self._sources(group), reached, starts)
        for name in starts:  # which grows
            if self._types[name] is Memory and (of := self._remembered(name)) not in reached:
                self._layers[group].inputs.add(input_layer_name=self._layers[name].of)
                self._walk_back(group, [of], reached, starts)
        if not any(self._types[name] is EachStep for name in starts):
            problem = "it has no steps to run over. Let its layers read an each_step of a sequence."
            raise self._error(group, problem)
        members = set(starts)
        for name in self._layers:
            if name in reached and members.intersection(self._sources(name)):
                members.add(name)
                members.update(self._found[name].members if name in self._found else ())
        self._found[group] = GroupLayers(sorted(starts, key=self._indexes.__getitem__), members)

    def _walk_back(
        self, group: str, waiting: list[str], reached: set[str], starts: list[str]
    ) -> None:
        """Adds all that `waiting` depend on to `reached`, as far back as the group's starts."""
        while waiting:
            if (name := waiting.pop()) in reached:
                continue
            reached.add(name)
            if self._types[name] is RecurrentGroup:
                self._search(name)
            if name in self._owners:
                owner = self._owners[name] = self._owners[name] or group
                if owner == group:
                    starts.append(name)
                if owner not in self._found:
                    continue
            waiting += self._sources(name)

    def _remembered(self, memory: str) -> str:
        of = layer_of(self._layers[memory].of)
        if not of:
            raise self._error(memory, "it needs `of`: the layer whose last value it shows.")
        if of not in self._layers:
            problem = f"of is {of!r}, which is not a layer. {suggest(of, self._layers)}"
            raise self._error(memory, problem, "of")
        return of

    def _require_closed(self, name: str, group: GroupLayers) -> None:
        """Nothing outside a step may read its layers, and nor may its own starts."""
        for reader in self._layers:
            inner = next((each for each in self._sources(reader) if each in group.members), None)
            if inner and reader in group.starts:
                raise self._error(
                    reader,
                    f"it is read before the first step of {name!r}, but {inner!r} is part of that "
                    "step. For one group within another, give the outer one's layers `within`.",
                    "inputs",
                )
            if inner and reader != name and reader not in group.members:
                raise self._error(
                    reader,
                    f"it reads {inner!r}, which is part of the step of {name!r}. List that in the "
                    f"group's inputs, and read `{name}:{inner}`; the first is `{name}` alone.",
                    "inputs",
                )

    def _error(self, name: str, problem: str, *field: str) -> ConfigError:
        error = LayerError(problem, *field)
        return layer_error(self._source, self._model, self._indexes[name], error)


def group_problem(
    group: GroupLayers, nodes: Mapping[str, Node], values: Mapping[str, Spec]
) -> tuple[Node, str, str] | None:
    """A start that does not suit its group: its node, what is wrong, and the field at fault."""
    starts = [nodes[name] for name in group.starts]
    first, *others = (node for node in starts if isinstance(node.layer, EachStep))
    for node in others:
        if node.layer.reads_nested != first.layer.reads_nested:
            return node, f"give it the same trans_type as {first.name!r}.", "trans_type"
    for node in (each for each in starts if isinstance(each.layer, Memory)):
        of = node.config.of
        if of not in values:
            return node, f"of is {of!r}, which is no output. {suggest(of, values)}", "of"
        own, other = node.spec, values[of]
        is_same_order = own.shape == other.shape or (own.is_stored_flat and other.is_stored_flat)
        if (own.size, own.ids, own.grid) != (
            other.size,
            other.ids,
            other.grid,
        ) or not is_same_order:
            return node, f"it is {own}, but {of!r} is {other}. Make them the same.", "of"
    return None
