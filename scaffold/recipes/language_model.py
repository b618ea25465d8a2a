"""A model of a running text: an LSTM over its characters, or a pretrained Transformer."""

from __future__ import annotations

import math
from pathlib import Path

from oarlock.data.running_text import text_ids
from oarlock.errors import Error
from oarlock.interop import huggingface
from oarlock.interop.huggingface.families import SUBWORDS, TOKEN_VECTORS
from oarlock.interop.huggingface.heads import add_language_head
from oarlock.scaffold.backbones import AUTO, LANGUAGE_MODEL, Backbone, Tuning, measure, refuse_name
from oarlock.scaffold.draft import SIZED, Draft, size_for

# By characters: the size of the state, the streams in a batch, the passes, and the drop rate.
_LSTMS = {
    30_000: (128, 8, 30, 0.3),
    300_000: (256, 16, 16, 0.25),
    3_000_000: (384, 32, 8, 0.15),
    math.inf: (512, 64, 2, 0.0),
}
_STEPS = 64  # characters that a gradient goes back through
_SUBWORD_STEPS, _SUBWORD_STREAMS = 256, 2


def from_scratch(text: str) -> Draft:
    size, streams, passes, drop_rate = size_for(len(text), _LSTMS)
    draft = Draft()
    config = draft.config
    config.data.text.layer = draft.layer("data", "characters")
    draft.layer("embedding", "vectors", size=48)
    draft.layer("lstm", "rnn", size=size, drop_rate=drop_rate or None)
    out = draft.layer("fc", "out", SIZED, active_type="softmax")
    config.data.text.next_layer = draft.layer("data", "next")
    draft.layer("cross_entropy", "cost", inputs=[out, config.data.text.next_layer])
    config.data.text.steps = _STEPS
    config.optimizer.learning_method = "adamw"
    config.optimizer.learning_rate = 0.008
    config.optimizer.decay_rate = 0.1
    config.optimizer.learning_rate_schedule = "cosine"
    config.optimizer.gradient_clipping_norm = 1
    config.training.batch_size = streams
    config.training.num_passes = passes
    config.training.prev_batch_state = True
    return draft


def from_pretrained(name: str, text: str) -> tuple[Draft, str]:
    """The draft, and what to tell the user of the model."""
    name = LANGUAGE_MODEL if name == AUTO else name
    if not huggingface.is_model(Path(name)):
        raise refuse_name(name)
    body = huggingface.read_body(Path(name))
    if body.family.kind != "decoder":
        raise Error(f"{name} does not continue texts. Name a GPT-2 or a Llama model, or auto.")
    add_language_head(body, "lm_head")  # by which name it gets any weights of its own
    draft = Draft()
    config = draft.config = body.net.config
    config.weights = body.files.pinned
    settings = config.data.text
    settings.layer = SUBWORDS
    settings.next_layer = "next"
    settings.subwords = body.entry.size
    settings.steps = min(_SUBWORD_STEPS, body.most_steps)
    config.data.ClearField("columns")
    stretches = math.ceil(len(text_ids(text, config.data)) / settings.steps)
    tuning = Tuning(1e-4, _SUBWORD_STREAMS, 2 if stretches < 200 else 1)
    config.optimizer.learning_method = "adamw"
    config.optimizer.learning_rate = tuning.rate
    config.optimizer.learning_rate_schedule = "polynomial"
    config.optimizer.warmup_passes = 0.1
    config.optimizer.gradient_clipping_norm = 1
    config.training.batch_size = tuning.batch_size
    config.training.num_passes = tuning.passes
    draft.parameter(f"_{TOKEN_VECTORS}.*", is_static=True)  # a book has few of its tokens
    backbone = Backbone(body.files.name, config, [], "lm_head", (), steps=settings.steps)
    backbone.tuning = tuning
    return draft, measure(backbone, stretches, "is fine-tuned", 3 * tuning.passes)
