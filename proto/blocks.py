"""Expands the uses of blocks, and `repeat`, to plain layers.

A layer within a use is named `use.layer`, and within a repeated one `use.0.layer` and so on. The
last layer of a use takes the use's own name, so that the layers outside can read it.

A ready block takes its arguments as fields of the use, and needs none of them.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Container, Mapping, Sequence
from typing import NamedTuple

from oarlock.errors import ConfigError, listed, suggest
from oarlock.proto import yaml_format
from oarlock.proto.layer_names import layer_names
from oarlock.proto.model_config_pb2 import BlockConfig, LayerConfig, ModelConfig
from oarlock.proto.ready_blocks import NORM_TYPES, ready_block, ready_names
from oarlock.proto.schema import find_field, unknown_key
from oarlock.proto.source import FieldPath, Placed, Source, replace_layers
from oarlock.proto.templates import TemplateError, filled

MOST_LAYERS, DEEPEST = 10_000, 32
_USE_FIELDS = ("name", "type", "inputs", "args")


class _Scope(NamedTuple):
    """One list of layers, in one use."""

    path: FieldPath
    prefix: str = ""
    inputs: Mapping[str, str] = {}  # the block's own names for what the use reads
    arguments: Mapping[str, str] = {}
    blocks: tuple[str, ...] = ()  # those that it is within
    note: str = ""
    is_ready: bool = False  # then `path` is that of the use, as the user wrote no other

    def path_of(self, index: int) -> FieldPath:
        return self.path if self.is_ready else (*self.path, index)


def expand(model: ModelConfig, source: Source, layer_types: Container[str] = ()) -> None:
    """A ready block gives way to the model's own of its name, and to one of `layer_types`."""
    ready = [name for name in ready_names() if name not in layer_types]
    special = ("repeat", "args", "templates")
    if model.blocks or any(
        layer.type in ready or any(field.name in special for field, _ in layer.ListFields())
        for layer in model.layers
    ):
        source.blocks = [block.name for block in model.blocks]
        replace_layers(model, source, _Expansion(model, source, ready).run())
        model.ClearField("blocks")


class _Expansion:
    def __init__(self, model: ModelConfig, source: Source, ready: Sequence[str]) -> None:
        self._model = model
        self._source = source
        self._ready = ready
        self._made: list[Placed] = []
        self._aliases: dict[str, str] = {}  # from a name that is no layer's to what it stands for
        self._turns = 0
        self._indexes: dict[str, int] = {}
        for index, block in enumerate(model.blocks):
            if problem := _fault(block, self._indexes):
                raise source.error(
                    ("model", "blocks", index), f"block {block.name or index + 1!r}: {problem}"
                )
            self._indexes[block.name] = index

    def run(self) -> list[Placed]:
        self._add_all(self._model.layers, _Scope(("model", "layers")), "")
        for layer, _, _ in self._made:
            for each in layer.inputs:
                each.input_layer_name = _renamed(each.input_layer_name, self._resolved)
            _rename_links(layer, self._resolved)
        self._model.output_layer_names[:] = map(
            self._resolved, list(self._model.output_layer_names)
        )
        return self._made

    def _resolved(self, name: str) -> str:
        seen = set()
        while name in self._aliases and name not in seen:  # the graph reports a cycle
            seen.add(name)
            name = self._aliases[name]
        return name

    def _error(self, scope: _Scope, path: FieldPath, message: str) -> ConfigError:
        return self._source.error(path, message + scope.note)

    def _add_all(self, written: Sequence[LayerConfig], scope: _Scope, before: str) -> str:
        """Returns the name of the last layer's output."""
        layers = [
            self._with_arguments(each, scope, scope.path_of(i)) for i, each in enumerate(written)
        ]
        names = layer_names(layers)
        known = {**scope.inputs, **{name: scope.prefix + name for name in names}}

        def local(name: str) -> str:
            return known.get(name, name)

        taken = dict.fromkeys(scope.inputs, "an input of the block")
        for index, (layer, name) in enumerate(zip(layers, names, strict=True)):
            path = scope.path_of(index)
            if name in taken:
                raise self._error(
                    scope, path, f"layer {name!r}: {taken[name]} has this name too. Rename one."
                )
            taken[name] = f"layer {index + 1} ({self._source.where(path)})"
            layer.name = scope.prefix + name
            if not layer.inputs and layer.type not in ("data", "parameter", "memory"):
                layer.inputs.add()
            for each in layer.inputs:
                each.input_layer_name = _renamed(each.input_layer_name, local) or before
            _rename_links(layer, local)
            self._add_repeats(layer, scope, path)
            before = layer.name
        return before

    def _with_arguments(self, written: LayerConfig, scope: _Scope, path: FieldPath) -> LayerConfig:
        layer = copy.deepcopy(written)
        layer.ClearField("templates")
        for template in written.templates:
            place = (*path, template.name)
            field = find_field(LayerConfig.DESCRIPTOR, template.name)

            def at(_: int | None, place: FieldPath = place) -> str:
                return self._source.where(place)

            try:
                if field is None:
                    raise TemplateError(unknown_key(LayerConfig.DESCRIPTOR, template.name))
                node = yaml_format.compose(template.value, at)
                node = node and yaml_format.compose(filled(node, scope.arguments), at)
                layer.ClearField(field.name)
                if (
                    node
                    and field.name == "repeat"
                    and str(node.value).lower() in yaml_format.TRUTHS
                ):
                    node.value = str(int(yaml_format.TRUTHS[node.value.lower()]))
                if node is not None:
                    yaml_format.Reader(at, {}).assign(layer, field, node, (field.name,))
            except TemplateError as error:
                raise self._error(scope, place, str(error)) from None
            except ConfigError as error:
                raise ConfigError(f"{error}{scope.note}") from None
        return layer

    def _add_repeats(self, layer: LayerConfig, scope: _Scope, path: FieldPath) -> None:
        count = layer.repeat
        start = len(self._made)
        layer.ClearField("repeat")
        output = layer.inputs[0].input_layer_name if layer.inputs else ""
        for turn in range(count):
            self._turns += 1
            if len(self._made) >= MOST_LAYERS or self._turns > DEEPEST * MOST_LAYERS // 8:
                problem = (
                    f"the model expands to more than {MOST_LAYERS:,} layers. Lower a `repeat`."
                )
                raise self._error(scope, path, problem)
            own = copy.deepcopy(layer)
            if count > 1:
                own.name += f".{turn}"
            if own.inputs:
                own.inputs[0].input_layer_name = output
            own_start = len(self._made)
            name = own.name
            self._hand_over(name, self._add(own, turn, count, scope, path), own_start)
            output = name
        self._hand_over(layer.name, output, start)

    def _hand_over(self, name: str, output: str, start: int) -> None:
        """Makes `name` mean `output`: by renaming that layer, if it was made since `start`."""
        output = self._resolved(output)
        made = next(
            (each for each, _, _ in reversed(self._made[start:]) if each.name == output), None
        )
        if made is None:
            self._aliases[name] = output
        elif output != name:
            made.name = name
            self._aliases[output] = name

    def _add(
        self, layer: LayerConfig, turn: int, turns: int, scope: _Scope, path: FieldPath
    ) -> str:
        is_own = layer.type in self._indexes and not scope.is_ready
        if is_own:
            index = self._indexes[layer.type]
            block = self._model.blocks[index]
            within: FieldPath = ("model", "blocks", index, "layers")
            fault = _misuse(block, layer, scope) or _missing_argument(block, layer)
        elif layer.type in self._ready:
            block = ready_block(layer.type).config
            within = path
            fault = _fields_to_arguments(block, layer) or _misuse(block, layer, scope)
        elif layer.args:
            hint = suggest(layer.type, [*self._indexes, *self._ready])
            problem = f"it has args, but {layer.type!r} is not a block. {hint}"
            raise self._error(scope, (*path, "type"), problem)
        else:
            self._made.append(Placed(layer, path, scope.note))
            return layer.name
        if fault:
            raise self._error(scope, (*path, fault[0]), f"layer {layer.name!r}: {fault[1]}")

        names = [each.input_layer_name for each in layer.inputs]
        inputs = dict(zip([*_required_inputs(block), *block.optional_inputs], names, strict=False))
        values = {"turn": str(turn), "turns": str(turns)}
        values |= {name: str(name in inputs).lower() for name in block.optional_inputs}
        given = {each.name: each.value for each in (*block.args, *layer.args) if each.value}
        try:
            for each in block.args:  # a value can hold the arguments before it
                text = given.get(each.name, "")
                node = yaml_format.compose(text, lambda _: self._source.where(path))
                values[each.name] = filled(node, values) if node else "null"
        except TemplateError as error:
            raise self._error(scope, path, f"layer {layer.name!r}: {error}") from None
        inner = _Scope(
            within,
            f"{layer.name}.",
            inputs,
            values,
            (*scope.blocks, block.name),
            f"\n  in block {block.name!r}, used as {layer.name!r} at {self._source.where(path)}"
            + scope.note,
            is_ready=not is_own,
        )
        return self._add_all(block.layers, inner, names[0])


def _renamed(value: str, new_name: Callable[[str], str]) -> str:
    """A value's name after renaming. A group's further outputs are named for layers too."""
    layer, colon, extra = value.partition(":")
    return (
        new_name(layer) + colon + (extra if extra == "state" else _renamed(extra, new_name))
        if value
        else ""
    )


def _rename_links(layer: LayerConfig, new_name: Callable[[str], str]) -> None:
    """Renames the layers that a memory or an each_step names, other than its input."""
    for key in ("of", "within"):
        if value := getattr(layer, key):
            setattr(layer, key, _renamed(value, new_name))


def _required_inputs(block: BlockConfig) -> list[str]:
    return list(block.inputs) or ["input"]


def _fault(block: BlockConfig, earlier: Mapping[str, int]) -> str | None:
    if not block.name:
        return "it needs a name, which its uses give as their type."
    if block.name in earlier:
        return f"block {earlier[block.name] + 1} has this name too. Rename one."
    return None if block.layers else "it has no layers. List them under `layers`."


def _misuse(block: BlockConfig, use: LayerConfig, scope: _Scope) -> tuple[str, str] | None:
    """The field at fault, and what is wrong with it."""
    if block.name in scope.blocks:
        route = " -> ".join((*scope.blocks[scope.blocks.index(block.name) :], block.name))
        return "type", f"block {block.name!r} uses itself, {route}. To run it again, use `repeat`."
    if len(scope.blocks) == DEEPEST:
        return "type", f"blocks are nested more than {DEEPEST} deep."
    known = [each.name for each in block.args]
    for field, _ in use.ListFields():
        if field.name not in _USE_FIELDS:
            return field.name, f"a use of a block takes no {field.name}. Pass it in `args`."
    for each in use.args:
        if each.name not in known:
            return (
                "args",
                f"block {block.name!r} has no argument {each.name!r}. {suggest(each.name, known)}",
            )
    wanted = _required_inputs(block)
    optional = block.optional_inputs
    if not len(wanted) <= len(use.inputs) <= len(wanted) + len(optional):
        more = f" and perhaps {listed(optional)}" if optional else ""
        return (
            "inputs",
            f"block {block.name!r} reads {len(wanted)} ({listed(wanted)}){more}, "
            f"but it is given {len(use.inputs)}.",
        )
    if any(len(each.ListFields()) > 1 for each in use.inputs):
        return "inputs", "the inputs of a block are names, with no settings."
    return None


def _missing_argument(block: BlockConfig, use: LayerConfig) -> tuple[str, str] | None:
    given = {each.name for each in (*block.args, *use.args) if each.value}
    if missing := [each.name for each in block.args if each.name not in given]:
        return (
            "args",
            f"block {block.name!r} needs {listed(missing)}, as in `args: {{{missing[0]}: ...}}`.",
        )
    return None


def _fields_to_arguments(block: BlockConfig, use: LayerConfig) -> tuple[str, str] | None:
    """Moves the fields of a ready block's use into its `args`, or says which is at fault."""
    known = [each.name for each in block.args]
    for field, value in use.ListFields():
        name = field.name
        if name in _USE_FIELDS:
            continue
        if name not in known:
            return name, (
                f"{block.name} has no use for {name}. Remove it; `oarlock layers {block.name}` "
                "lists the fields."
            )
        if name == "norm_type" and value not in NORM_TYPES:
            return name, f"norm_type is {value!r}. Write {' or '.join(NORM_TYPES)}."
        if any(each.name == name for each in use.args):
            return name, f"{name} is in its `args` too. Remove one."
        use.args.add(name=name, value=yaml_format.scalar_text(str(value)))
        use.ClearField(name)
    return None
