"""What a model predicts from its body's steps. The end of its class's name says which head."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from oarlock.data.encoders.text import vocabulary_text
from oarlock.errors import DataError
from oarlock.interop.huggingface.families import STEPS, SUBWORDS, TOKEN_VECTORS, Body
from oarlock.interop.huggingface.net_builder import Weights
from oarlock.interop.huggingface.sentence_modules import add_pooling
from oarlock.interop.huggingface.settings import Settings
from oarlock.kernels.types import Array
from oarlock.system.shells import quoted

WORDS = "words"  # the data layer that says where each word starts
_NEVER = -1e4  # the score of the tag that stands for unknown ones
_BATCH_SIZES = {"encoder": 32, "vision": 16, "decoder": 4}  # a decoder takes far longer texts


def add_features(body: Body) -> str:
    """Adds the layers that make one vector of a text or an image, and returns its name."""
    if body.modules:
        return body.modules.add_layers(body.net, STEPS)
    mode = "cls" if body.family.kind == "vision" else "mean"
    return add_pooling(body.net, mode, "body.pooled", STEPS)


def add_words(body: Body) -> str:
    """Adds the layers that give each word the step of its first subword."""
    net = body.net
    body.entry.max_length = body.most_steps  # a word that is cut off would get no tag
    net.config.data.split_punctuation = True
    net.add("data", WORDS)
    net.column(WORDS, "word_starts")
    return net.add("pick_steps", "body.words", inputs=[STEPS, WORDS])


def _embedding(body: Body) -> None:
    if body.modules:
        body.modules.require_no_prompt()
    add_features(body)
    body.net.add("flatten", "embedding")  # so that every model has it under one name


def _labels(body: Body) -> list[str]:
    """The names of the classes, by id."""
    config = body.config
    names = config.within("id2label")
    count = len(config.get("id2label", ())) or config.whole("num_labels", 2)
    return [str(names.get(str(number), f"LABEL_{number}")) for number in range(count)]


def _add_classifier(body: Body) -> None:
    """Adds the last fc, its cost, and the column of its targets."""
    net = body.net
    labels = _labels(body)
    weights = body.stored.linear(body.family.classifier)
    problem = body.config.get("problem_type")
    if problem == "multi_label_classification":
        activation, cost = "sigmoid", "multi_binary_label_cross_entropy"
        net.column("label", "labels", column=["label"], fitted=[{"values": labels}])
    elif problem == "regression" or len(labels) == 1:
        activation, cost = "linear", "square_error"
        names = labels if len(labels) > 1 else ["label"]
        net.column("label", "number", column=names, scale=False, fitted=[{}] * len(names))
    else:
        activation, cost = "softmax", "cross_entropy"
        net.column("label", "category", column=["label"], fitted=[{"values": labels}])
    out = net.add("fc", "out", weights, size=len(labels), active_type=activation)
    net.add(cost, "cost", inputs=[out, net.add("data", "label")])


def _sequence_classes(body: Body) -> None:
    body.entry.pair_column = "text_pair"
    is_decoder = body.family.kind == "decoder"
    add_pooling(body.net, "lasttoken" if is_decoder else "cls", "pooled", STEPS)
    if body.family.pooler:
        module, activation = body.family.pooler
        size = body.net.config.model.layers[1].size  # of the tokens' vectors
        body.net.add("fc", "pooler", body.stored.linear(module), size=size, active_type=activation)
    _add_classifier(body)


def _image_classes(body: Body) -> None:
    net = body.net
    first = add_pooling(net, "cls", "pooled", STEPS)
    if body.config.get("model_type") == "dinov2":  # it reads the mean of the patches too
        total = net.add("average", "total", inputs=[STEPS], average_strategy="sum")
        net.add("elementwise_sub", "total_of_patches", inputs=[total, first])
        mean = net.add("slope_intercept", "mean_of_patches", slope=1 / (body.most_steps - 1))
        net.add("concat", "both", inputs=[first, mean])
    _add_classifier(body)


def _with_unknown_tag(weights: Weights) -> Weights:
    """A classifier's weights with one more class before the others, which it never predicts."""

    def widened(values: Array, filling: float) -> Array:
        return np.insert(values, 0, filling, axis=-1)

    return {
        "w0": lambda: widened(weights["w0"](), 0),
        "wbias": lambda: widened(weights["wbias"](), _NEVER),
    }


def _token_classes(body: Body) -> None:
    net = body.net
    labels = _labels(body)
    add_words(body)
    weights = _with_unknown_tag(body.stored.linear("classifier"))
    out = net.add("fc", "out", weights, size=1 + len(labels), active_type="softmax")
    net.add("cross_entropy", "cost", inputs=[out, net.add("data", "tags")])
    body.entry.column[:] = ["1"]
    net.column("tags", "tokens", column=["2"], vocabulary=vocabulary_text(labels))
    net.config.data.format = "conll"


def add_language_head(body: Body, name: str) -> None:
    """Adds the layer that predicts the next token, its cost, and how to generate with it."""
    net, config = body.net, body.config
    is_tied = config.flag("tie_word_embeddings", config.get("model_type") == "gpt2")
    weights = {} if is_tied else {"w0": body.stored.tensor("lm_head.weight")}
    fields = {"size": body.entry.size, "transposed": True, "bias": False, "active_type": "softmax"}
    out = net.add("fc", name, weights, inputs=[STEPS], **fields)
    if is_tied:
        net.config.model.layers[-1].inputs[0].input_parameter_name = f"_{TOKEN_VECTORS}.w0"
    net.add("cross_entropy", "cost", inputs=[out, net.add("data", "next")])
    stated = Settings.read(body.files, "generation_config.json", is_optional=True)
    ends = stated.numbers("eos_token_id", config.numbers("eos_token_id", [0]))
    generation = net.config.model.generation
    generation.probabilities = out
    generation.previous = SUBWORDS
    generation.eos_ids.extend(int(each) % body.entry.size for each in ends)
    generation.bos_id = int(config.numbers("bos_token_id", ends)[0]) % body.entry.size
    generation.context_length = body.most_steps


def _next_token(body: Body) -> None:
    add_language_head(body, "out")
    end = body.config.numbers("eos_token_id", [0])[0]
    body.net.column("next", "next_subwords", end_id=int(end) % body.entry.size)


# By the kind of family, and the end of the class's name. The first that matches is taken.
_HEADS: dict[tuple[str, str], Callable[[Body], None]] = {
    ("encoder", "ForSequenceClassification"): _sequence_classes,
    ("encoder", "ForTokenClassification"): _token_classes,
    ("encoder", "ForMaskedLM"): _embedding,
    ("encoder", "ForPreTraining"): _embedding,
    ("encoder", "Model"): _embedding,
    ("decoder", "ForSequenceClassification"): _sequence_classes,
    ("decoder", "ForTokenClassification"): _token_classes,
    ("decoder", "ForCausalLM"): _next_token,
    ("decoder", "LMHeadModel"): _next_token,
    ("decoder", "Model"): _embedding,
    ("vision", "ForImageClassification"): _image_classes,
    ("vision", "Model"): _embedding,
}


def _head_of(body: Body) -> Callable[[Body], None]:
    classes = body.config.get("architectures") or ["Model"]
    name = "Model" if body.modules else str(classes[0] if isinstance(classes, list) else classes)
    for (kind, ending), add in _HEADS.items():
        if kind == body.family.kind and name.endswith(ending):
            return add
    raise DataError(
        f"{body.files.name}: Oarlock does not implement the head of {name}. To train a new head on "
        f"its body: oarlock init DATA --pretrained {quoted(body.files.name)}"
    )


def add_head(body: Body) -> None:
    """Makes a whole model of a body."""
    _head_of(body)(body)
    config = body.net.config
    config.data.column_names[:] = [name for entry in config.data.columns for name in entry.column]
    config.data.needs_header = True
    config.training.batch_size = _BATCH_SIZES[body.family.kind]
