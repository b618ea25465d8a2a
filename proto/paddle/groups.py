"""PaddlePaddle v1's sub-models as each_step, memory and recurrent_group layers."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from oarlock.proto.layer_names import Names
from oarlock.proto.model_config_pb2 import LayerConfig, MemoryConfig, ModelConfig, SubModelConfig
from oarlock.proto.source import FieldPath, Placed, Source, replace_layers

_log = logging.getLogger(__name__)


def translate_groups(model: ModelConfig, source: Source) -> None:
    """Each agent keeps its name, and becomes the native layer that does its job."""
    if model.type == "recurrent_nn":
        model.type = "nn"
    for layer in model.layers:
        if layer.type == "get_output" and len(layer.inputs) == 1:
            (first,) = layer.inputs
            first.input_layer_name += f":{first.input_layer_argument}"
            first.ClearField("input_layer_argument")
            layer.type = "addto"
        elif layer.type in ("lstm_step", "gru_step"):
            layer.ClearField("error_clipping_threshold")  # the engine ignored it
    if any(each.is_recurrent_layer_group for each in model.sub_models):
        _Translation(model, source).run()


def whole_sequence(model: ModelConfig, name: str) -> str:
    """The layer whose steps an each_step shows, through any others; or else the layer itself."""
    for layer in reversed(model.layers):
        if layer.name == name and layer.type == "each_step":
            name = layer.inputs[0].input_layer_name
    return name


def _become(layer: LayerConfig, kind: str, inputs: Sequence[str] = ()) -> None:
    name = layer.name
    layer.Clear()
    layer.name = name
    layer.type = kind
    for each in inputs:
        layer.inputs.add(input_layer_name=each)


class _Translation:
    def __init__(self, model: ModelConfig, source: Source) -> None:
        self._model = model
        self._source = source
        self._layers = {layer.name: layer for layer in model.layers}
        self._names = Names(self._layers)
        self._path: FieldPath = ()
        self._added: dict[str, LayerConfig] = {}  # by the layer that each goes before
        self._removed: set[str] = set()
        self._aliases: dict[str, str] = {}  # from an agent to the static input that it shows
        self._first_steps: set[str] = set()

    def run(self) -> None:
        model = self._model
        for index, group in enumerate(model.sub_models):
            self._path = ("model", "sub_models", index)
            if group.is_recurrent_layer_group:
                self._translate(group)
        placed = []
        for index, layer in enumerate(model.layers):
            for own in (self._added.get(layer.name), layer):
                if own is not None and own.name not in self._removed:
                    for each in own.inputs:
                        each.input_layer_name = self._resolved(each.input_layer_name)
                    placed.append(Placed(own, ("model", "layers", index)))
        # A group's outputs have the rows of its first each_step.
        placed.sort(key=lambda each: each.layer.name not in self._first_steps)
        replace_layers(model, self._source, placed)

    def _resolved(self, name: str) -> str:
        for _ in self._aliases:  # an inner group's may show an outer one's
            name = self._aliases.get(name, name)
        return name

    def _layer(self, name: str) -> LayerConfig:
        if name not in self._layers:
            raise self._source.error(self._path, f"this sub-model names {name!r}, not a layer.")
        return self._layers[name]

    def _translate(self, group: SubModelConfig) -> None:
        inner = [self._layer(name) for name in group.layer_names]
        if not group.out_links:
            raise self._source.error(self._path, f"the group {group.name!r} has no out_links.")
        for position, link in enumerate(group.in_links):
            self._each_step(self._layer(link.link_name), link.layer_name, group, link.has_subseq)
            if position == group.target_inlinkid > 0:
                self._first_steps.add(link.link_name)
        for memory in group.memories:
            self._memory(memory, group)
        if group.HasField("generator"):
            results = self._generator(group)
        else:
            results = list(dict.fromkeys(link.layer_name for link in group.out_links))
            for link in group.out_links:
                is_first = link.layer_name == results[0]
                value = group.name if is_first else f"{group.name}:{link.layer_name}"
                self._gather(self._layer(link.link_name), value, self._layer(link.layer_name))
        end = self._layer(group.name)
        _become(end, "recurrent_group", [*results, *self._unread(inner, results)])
        # The engine ignored it on a group over sub-sequences.
        if group.reversed and group.in_links and not group.in_links[0].has_subseq:
            end.reversed = True

    def _each_step(self, agent: LayerConfig, of: str, group: SubModelConfig, nested: bool) -> None:
        _become(agent, "each_step", [of])
        agent.within = group.name
        if nested:
            agent.trans_type = "seq"

    def _gather(self, agent: LayerConfig, value: str, source: LayerConfig) -> None:
        size = agent.size
        _become(agent, "addto", [value])
        agent.size = size
        if source.coeff != 1:  # only a cost that is an output can be weighted
            agent.type = "sum_cost"
            agent.coeff = source.coeff
            source.ClearField("coeff")

    def _memory(self, memory: MemoryConfig, group: SubModelConfig) -> None:
        agent = self._layer(memory.link_name)
        source = self._layer(memory.layer_name)
        if memory.boot_layer_name and _only_copies(source, agent.name):
            self._aliases[agent.name] = self._aliases[source.name] = memory.boot_layer_name
            if any(link.layer_name == source.name for link in group.out_links):
                del self._aliases[source.name]
            else:
                self._removed.add(source.name)
            self._removed.add(agent.name)
            return
        size = agent.size
        boot = memory.boot_layer_name
        if memory.boot_bias_parameter_name:
            boot = self._names.fresh(f"{agent.name}.boot")
            self._added[agent.name] = LayerConfig(
                name=boot,
                type="parameter",
                size=size,
                parameter_name=memory.boot_bias_parameter_name,
                active_type=memory.boot_bias_active_type,
            )
        _become(agent, "memory", [boot] if boot else [])
        agent.size = size
        agent.of = source.name
        agent.within = group.name
        if memory.is_sequence:
            agent.sequence = True
        if memory.HasField("boot_with_const_id"):
            agent.ids = True
            agent.initial_id = memory.boot_with_const_id

    def _generator(self, group: SubModelConfig) -> list[str]:
        """Makes the group run over the ids so far, and give the next one's probabilities."""
        model = self._model
        settings = group.generator
        first, *others = group.out_links
        choice = self._layer(first.layer_name)
        fed = next((m for m in group.memories if m.layer_name == choice.name), None)
        if choice.type != "maxid" or not choice.inputs or not fed or model.HasField("generation"):
            problem = "a model can have one generator, whose first out-link is a remembered maxid."
            raise self._source.error(self._path, problem)
        for link in others:
            _log.warning("%s: the output %r is left out.", self._source.name, link.link_name)
        self._removed.update(link.link_name for link in others)

        # The data layer that took the results now takes the ids that are fed back.
        agent = self._layer(fed.link_name)
        previous = self._layer(first.link_name)
        _become(previous, "data")
        previous.MergeFrom(LayerConfig(size=agent.size, ids=True, sequence=True))
        self._each_step(agent, previous.name, group, nested=False)
        end = self._layer(settings.eos_layer_name)
        generation = model.generation
        generation.probabilities = group.name
        generation.previous = previous.name
        generation.bos_id = fed.boot_with_const_id
        generation.eos_ids.append(end.eos_id)
        generation.max_length = settings.max_num_frames
        generation.beam_size = settings.beam_size
        generation.num_results = min(settings.num_results_per_sample, settings.beam_size)
        generation.log_prob = settings.log_prob
        generation.drops_finished = True
        outputs = (group.name if n == previous.name else n for n in model.output_layer_names)
        model.output_layer_names[:] = [name for name in outputs if name not in self._removed]

        self._removed.add(end.name)
        choice.ClearField("beam_size")
        choice.ClearField("size")
        if choice.name not in self._read():
            self._removed.add(choice.name)
        return [choice.inputs[0].input_layer_name]

    def _read(self) -> set[str]:
        layers = (layer for layer in self._model.layers if layer.name not in self._removed)
        return {each.input_layer_name.split(":")[0] for layer in layers for each in layer.inputs}

    def _unread(self, inner: Sequence[LayerConfig], results: Sequence[str]) -> list[str]:
        """The layers of a step that lead nowhere. They stay, as the model has their parameters."""
        used = {*self._read(), *results, *self._removed}
        # A group within it may be translated later.
        used.update(link.layer_name for each in self._model.sub_models for link in each.in_links)
        used.update(m.boot_layer_name for each in self._model.sub_models for m in each.memories)
        kinds = ("recurrent_layer_group", "recurrent_group", "print")
        return [layer.name for layer in inner if layer.name not in used and layer.type not in kinds]


def _only_copies(layer: LayerConfig, agent: str) -> bool:
    """Whether a layer hands a memory on unchanged, which is how a static input is written."""
    is_plain = layer.active_type in ("", "linear") and not layer.bias_parameter_name
    inputs = [(each.input_layer_name, each.proj_conf.type) for each in layer.inputs]
    changes = layer.drop_rate or layer.error_clipping_threshold
    return layer.type == "mixed" and is_plain and not changes and inputs == [(agent, "identity")]
