"""The architectures, by model_type: how each one's config and weights become our layers.

To add one, write a function that adds its layers, and a row in FAMILIES. The defaults are those of
transformers.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from oarlock.errors import DataError, listed
from oarlock.interop.huggingface.files import CONFIG_NAME, ModelFiles
from oarlock.interop.huggingface.images import add_patches
from oarlock.interop.huggingface.net_builder import Net, StoredWeights, Weights
from oarlock.interop.huggingface.sentence_modules import SentenceModules
from oarlock.interop.huggingface.settings import Settings
from oarlock.interop.huggingface.tokenizer import SETTINGS_NAME, chat_template_json, tokenizer_json
from oarlock.kernels.types import Array
from oarlock.proto import ColumnConfig
from oarlock.proto.config import CHAT_TEMPLATE, TOKENIZER

SUBWORDS, SEGMENTS = "subwords", "segments"  # the data layers
TOKEN_VECTORS = "body.tokens"
STEPS = "body.layers"  # the output for each token or patch
_MOST_LAYERS = 500


@dataclass
class Body:
    """A model up to its last Transformer layer. All but its data layers are named body.*."""

    files: ModelFiles
    config: Settings
    family: ModelFamily
    stored: StoredWeights
    modules: SentenceModules
    net: Net = field(default_factory=Net)
    most_steps: int = 0  # that it has positions for

    @property
    def entry(self) -> ColumnConfig:
        """The entry of data.columns that reads its texts or images."""
        return self.net.config.data.columns[0]


class ModelFamily(NamedTuple):
    """One model_type."""

    kind: str  # encoder or decoder, of text; or vision
    prefix: str  # of the body's tensors, in a model that has a head
    add_layers: Callable[[Body], None]
    fixed: Mapping[str, Sequence[object]]  # the only values that we implement, by field
    # The dense layer before its classifier of sequences, and the activation of that.
    pooler: tuple[str, str] | None = None
    classifier: str = "classifier"


def _add_tokens(body: Body, module: str, size: int, most_steps: int, **fields: Any) -> str:
    """Adds the data layer of subwords, their tokenizer, and their vectors."""
    net = body.net
    body.most_steps = most_steps
    stated = Settings.read(body.files, SETTINGS_NAME, is_optional=True)
    limit = body.modules.max_length or stated.number("model_max_length", most_steps)
    net.add("data", SUBWORDS)
    net.column(
        SUBWORDS,
        "subwords",
        column=["text"],
        size=body.config.whole("vocab_size"),
        max_length=int(min(limit, most_steps)),
    )
    model_type = body.config.get("model_type")
    text = tokenizer_json(body.files, model_type, body.modules.is_lowercase)
    net.config.data.assets.add(name=TOKENIZER, text=text)
    if body.family.kind == "decoder" and (template := chat_template_json(body.files)):
        net.config.data.assets.add(name=CHAT_TEMPLATE, text=template)
    table = body.stored.tensor(f"{module}.weight")
    return net.add("embedding", TOKEN_VECTORS, {"w0": table}, size=size, **fields)


def _add_stack(
    body: Body,
    count: int,
    layer: Callable[[int], list[Weights]],
    final_norm: str = "",
    **fields: Any,
) -> None:
    """Adds the Transformer layers. `layer` gives the weights of one, in the block's order."""
    if count > _MOST_LAYERS:
        raise DataError(f"{body.files.name}: it has {count:,} layers. The limit is {_MOST_LAYERS}.")
    weights = [own for index in range(count) for own in layer(index)]
    if final_norm:
        weights.append(body.stored.norm(final_norm))
    kind = "transformer_decoder" if body.family.kind == "decoder" else "transformer_encoder"
    body.net.add_block(kind, STEPS, weights, repeat=count, **fields)


def _two_projections(stored: StoredWeights, at: str, *modules: str, **layout: Any) -> Weights:
    """The weights of an attention or a feed_forward, whose last module is its output's."""
    *first, last = (at + module for module in modules)
    return {**stored.linear(*first, **layout), **stored.linear(last, key="wo", **layout)}


def _add_bert_embeddings(body: Body, size: int, skipped: int, segments: int, **norm: Any) -> None:
    """Adds the sum of the tokens', the segments' and the positions' vectors, and its norm."""
    net, stored = body.net, body.stored
    most_steps = body.config.whole("max_position_embeddings", 512, least=skipped + 1) - skipped
    tokens = _add_tokens(body, "embeddings.word_embeddings", size, most_steps)
    of_segments = "embeddings.token_type_embeddings.weight"
    if segments > 1:
        net.add("data", SEGMENTS)
        net.column(SEGMENTS, "segments", size=segments)
        vectors = net.add(
            "embedding", "body.segments", {"w0": stored.tensor(of_segments)}, size=size
        )
        net.add("addto", "body.sum", inputs=[tokens, vectors])
    # The vector of the only segment is added to every position's.
    offset = stored.tensor(of_segments) if segments == 1 else lambda: np.zeros(1, np.float32)
    positions = stored.tensor(
        "embeddings.position_embeddings.weight", lambda table: table[skipped:] + offset()
    )
    net.add("position_embedding", "body.positions", {"w0": positions}, max_length=most_steps)
    net.add("layer_norm", "body.norm", stored.norm("embeddings.LayerNorm"), **norm)


def _bert(body: Body, is_roberta: bool = False) -> None:
    config, stored = body.config, body.stored
    shared: dict[str, Any] = {
        "epsilon": config.number("layer_norm_eps", 1e-12),
        "drop_rate": config.number("hidden_dropout_prob", 0.1),
    }
    # RoBERTa counts its positions from after the id of its padding.
    skipped = config.whole("pad_token_id", 1, least=0) + 1 if is_roberta else 0
    segments = config.whole("type_vocab_size", 2)
    _add_bert_embeddings(body, config.whole("hidden_size", 768), skipped, segments, **shared)

    def layer(index: int) -> list[Weights]:
        at = f"encoder.layer.{index}."
        projections = "self.query", "self.key", "self.value", "output.dense"
        return [
            _two_projections(stored, at + "attention.", *projections),
            stored.norm(at + "attention.output.LayerNorm"),
            _two_projections(stored, at, "intermediate.dense", "output.dense"),
            stored.norm(at + "output.LayerNorm"),
        ]

    _add_stack(
        body,
        config.whole("num_hidden_layers", 12),
        layer,
        norm_first=False,
        num_heads=config.whole("num_attention_heads", 12),
        feed_forward_size=config.whole("intermediate_size", 3072),
        active_type=config.activation("hidden_act", "gelu"),
        attention_drop_rate=config.number("attention_probs_dropout_prob", 0.1),
        **shared,
    )


def _distilbert(body: Body) -> None:
    config, stored = body.config, body.stored
    shared: dict[str, Any] = {"epsilon": 1e-12, "drop_rate": config.number("dropout", 0.1)}
    _add_bert_embeddings(body, config.whole("dim", 768), skipped=0, segments=0, **shared)

    def layer(index: int) -> list[Weights]:
        at = f"transformer.layer.{index}."
        return [
            _two_projections(stored, at + "attention.", "q_lin", "k_lin", "v_lin", "out_lin"),
            stored.norm(at + "sa_layer_norm"),
            _two_projections(stored, at + "ffn.", "lin1", "lin2"),
            stored.norm(at + "output_layer_norm"),
        ]

    _add_stack(
        body,
        config.whole("n_layers", 6),
        layer,
        norm_first=False,
        num_heads=config.whole("n_heads", 12),
        feed_forward_size=config.whole("hidden_dim", 3072),
        active_type=config.activation("activation", "gelu"),
        attention_drop_rate=config.number("attention_dropout", 0.1),
        **shared,
    )


def _gpt2(body: Body) -> None:
    config, stored = body.config, body.stored
    size = config.whole("n_embd", 768)
    most_steps = config.whole("n_positions", 1024)
    _add_tokens(body, "wte", size, most_steps)
    positions = {"w0": stored.tensor("wpe.weight")}
    body.net.add("position_embedding", "body.positions", positions, max_length=most_steps)
    body.net.add("flatten", "body.kept", drop_rate=config.number("embd_pdrop", 0.1))

    def layer(index: int) -> list[Weights]:
        at = f"h.{index}."
        return [
            stored.norm(at + "ln_1"),
            _two_projections(stored, at + "attn.", "c_attn", "c_proj", is_transposed=False),
            stored.norm(at + "ln_2"),
            _two_projections(stored, at + "mlp.", "c_fc", "c_proj", is_transposed=False),
        ]

    _add_stack(
        body,
        config.whole("n_layer", 12),
        layer,
        "ln_f",
        num_heads=config.whole("n_head", 12),
        feed_forward_size=config.whole("n_inner", 4 * size),
        active_type=config.activation("activation_function", "gelu_new"),
        epsilon=config.number("layer_norm_epsilon", 1e-5),
        drop_rate=config.number("resid_pdrop", 0.1),
        attention_drop_rate=config.number("attn_pdrop", 0.1),
    )


def _llama(body: Body) -> None:
    config, stored = body.config, body.stored
    size = config.whole("hidden_size", 4096)
    heads = config.whole("num_attention_heads", 32)
    for key in ("rope_scaling", "rope_parameters"):  # its name before transformers 5, and since
        rope = config.within(key)
        is_plain = rope.get("rope_type", rope.get("type", "default")) == "default"
        if not is_plain or rope.get("partial_rotary_factor", 1) != 1:
            raise config.unsupported(key)
    _add_tokens(body, "embed_tokens", size, config.whole("max_position_embeddings", 2048))

    def layer(index: int) -> list[Weights]:
        at = f"layers.{index}."
        return [
            stored.norm(at + "input_layernorm"),
            _two_projections(stored, at + "self_attn.", "q_proj", "k_proj", "v_proj", "o_proj"),
            stored.norm(at + "post_attention_layernorm"),
            _two_projections(stored, at + "mlp.", "gate_proj", "up_proj", "down_proj"),
        ]

    _add_stack(
        body,
        config.whole("num_hidden_layers", 32),
        layer,
        "norm",
        norm_type="rms_norm",
        gated=True,
        bias=config.flag("attention_bias") or config.flag("mlp_bias"),
        num_heads=heads,
        num_key_value_heads=config.whole("num_key_value_heads", heads),
        head_size=config.whole("head_dim", size // heads),
        rotary_base=rope.number("rope_theta", config.number("rope_theta", 10_000)),
        feed_forward_size=config.whole("intermediate_size", 11_008),
        active_type=config.activation("hidden_act", "silu"),
        epsilon=config.number("rms_norm_eps", 1e-6),
        attention_drop_rate=config.number("attention_dropout", 0),
    )


def _add_vision_stack(body: Body, layer: Callable[[str], list[Weights]], **fields: Any) -> None:
    config = body.config
    body.most_steps = add_patches(body.net, body.files, config, body.stored)
    _add_stack(
        body,
        config.whole("num_hidden_layers", 12),
        lambda index: layer(f"encoder.layer.{index}."),
        "layernorm",
        num_heads=config.whole("num_attention_heads", 12),
        drop_rate=config.number("hidden_dropout_prob", 0),
        attention_drop_rate=config.number("attention_probs_dropout_prob", 0),
        **fields,
    )


def _vision_attention(stored: StoredWeights, at: str) -> Weights:
    projections = "attention.query", "attention.key", "attention.value", "output.dense"
    return _two_projections(stored, at + "attention.", *projections)


def _vit(body: Body) -> None:
    config, stored = body.config, body.stored

    def layer(at: str) -> list[Weights]:
        return [
            stored.norm(at + "layernorm_before"),
            _vision_attention(stored, at),
            stored.norm(at + "layernorm_after"),
            _two_projections(stored, at, "intermediate.dense", "output.dense"),
        ]

    _add_vision_stack(
        body,
        layer,
        feed_forward_size=config.whole("intermediate_size", 3072),
        active_type=config.activation("hidden_act", "gelu"),
        epsilon=config.number("layer_norm_eps", 1e-12),
    )


def _dinov2(body: Body) -> None:
    config, stored = body.config, body.stored
    is_gated = config.flag("use_swiglu_ffn")
    width = int(config.whole("hidden_size", 768) * config.number("mlp_ratio", 4))

    def scaled(weights: Weights, module: str) -> Weights:
        """The same, with the scale that follows the branch folded into its last projection."""

        def times(key: str, scale: Array) -> Array:
            return np.asarray(weights[key]() * scale)

        folded = {
            key: stored.tensor(f"{module}.lambda1", functools.partial(times, key))
            for key in ("wo", "wobias")
        }
        return {**weights, **folded}

    def layer(at: str) -> list[Weights]:
        modules = ("weights_in", "weights_out") if is_gated else ("fc1", "fc2")
        return [
            stored.norm(at + "norm1"),
            scaled(_vision_attention(stored, at), at + "layer_scale1"),
            stored.norm(at + "norm2"),
            scaled(_two_projections(stored, at + "mlp.", *modules), at + "layer_scale2"),
        ]

    _add_vision_stack(
        body,
        layer,
        gated=is_gated or None,
        feed_forward_size=(int(width * 2 / 3) + 7) // 8 * 8 if is_gated else width,
        active_type="silu" if is_gated else config.activation("hidden_act", "gelu"),
        epsilon=config.number("layer_norm_eps", 1e-6),
    )


_FIXED_IN_ALL: dict[str, Sequence[object]] = {
    "add_cross_attention": [False],
    "pruned_heads": [{}],
    "quantization_config": [],
}
_FIXED_IN_BERT: dict[str, Sequence[object]] = {
    "position_embedding_type": ["absolute"],
    "is_decoder": [False],
}
_ROBERTA = ModelFamily(
    "encoder",
    "roberta.",
    functools.partial(_bert, is_roberta=True),
    _FIXED_IN_BERT,
    ("classifier.dense", "tanh"),
    "classifier.out_proj",
)
FAMILIES = {
    "bert": ModelFamily("encoder", "bert.", _bert, _FIXED_IN_BERT, ("pooler.dense", "tanh")),
    "distilbert": ModelFamily(
        "encoder", "distilbert.", _distilbert, {}, ("pre_classifier", "relu")
    ),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "gpt2": ModelFamily(
        "decoder",
        "transformer.",
        _gpt2,
        {"scale_attn_weights": [True], "scale_attn_by_inverse_layer_idx": [False]},
        classifier="score",
    ),
    "llama": ModelFamily(
        "decoder",
        "model.",
        _llama,
        {"partial_rotary_factor": [1], "rope_interleaved": [False]},
        classifier="score",
    ),
    "vit": ModelFamily("vision", "vit.", _vit, {}),
    "dinov2": ModelFamily("vision", "dinov2.", _dinov2, {}),
}


def is_known(files: ModelFiles) -> bool:
    return str(Settings.read(files, CONFIG_NAME).get("model_type")) in FAMILIES


def body_of(files: ModelFiles) -> Body:
    """Reads a model up to its head. Its weights are downloaded only if we can run it."""
    config = Settings.read(files, CONFIG_NAME)
    if config.get("auto_map"):
        raise DataError(
            f"{files.name}: it needs code of its own (auto_map, in its {CONFIG_NAME}), and Oarlock "
            "runs no remote code. Choose another model."
        )
    if not is_known(files):
        raise DataError(
            f"{files.name}: Oarlock does not know its architecture, the model_type "
            f"{config.get('model_type')!r}. Choose a model of one of these: {listed(FAMILIES)}."
        )
    family = FAMILIES[config.get("model_type")]
    config.require({**_FIXED_IN_ALL, **family.fixed})
    modules = SentenceModules(files)
    body = Body(files, config, family, StoredWeights(files, family.prefix), modules)
    family.add_layers(body)
    if family.kind == "decoder" and "bos_token_id" in config:
        body.entry.start_id = config.whole("bos_token_id", least=0)
    return body
