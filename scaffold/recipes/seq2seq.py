"""From one text to another: a bidirectional LSTM, and an LSTM decoder that attends to it."""

from __future__ import annotations

import math

from oarlock.data.encoders.symbols import END_SYMBOL
from oarlock.scaffold.draft import SIZED, Draft, size_for
from oarlock.scaffold.survey import Survey

_BATCH_SIZES = {20_000: 32, 200_000: 64, math.inf: 128}  # by rows
_DROP_RATES = {20_000: 0.3, 200_000: 0.2, math.inf: 0.1}
_WANTED_STEPS = 5500
_WIDTHS = {20_000: 128, math.inf: 256}
_VECTORS = 128


def transducer(survey: Survey) -> Draft:
    (source,), (target,) = survey.inputs, survey.targets
    draft = Draft()
    layer = draft.layer
    drop_rate = size_for(survey.rows, _DROP_RATES)
    width = size_for(survey.rows, _WIDTHS)
    draft.column(layer("data", "source"), "symbols", [source.name], **source.settings)
    layer("embedding", "source vectors", size=_VECTORS, drop_rate=drop_rate)
    encoded = layer("lstm", "encoded", size=width, bidirectional=True, drop_rate=drop_rate)

    previous = layer("data", "previous", "the symbol before: the true one, or the one it chose")
    layer("embedding", "previous vectors", size=_VECTORS, drop_rate=drop_rate)
    layer("fc", "previous gates", size=4 * width)
    step = layer("each_step", "step", "from here to the group, the layers run for each symbol")
    h = layer("memory", "h before", of="h", size=width)
    c = layer("memory", "c before", of="h:state", size=width)
    seen = layer("memory", "seen before", of="seen", size=width)
    recurrent = layer("fc", "recurrent gates", inputs=[h, seen], size=4 * width, bias=False)
    gates = layer("addto", "gates", inputs=[step, recurrent])
    h = layer("lstm_step", "h", inputs=[gates, c])
    seen = layer("attention_pool", "seen", inputs=[h, encoded], size=width)
    layer("concat", "both", inputs=[h, seen])
    layer("recurrent_group", "decoded")
    layer("fc", "mixed", size=width, active_type="tanh", drop_rate=drop_rate)
    out = layer("fc", "out", SIZED, active_type="softmax")

    truth = layer("data", "target")
    draft.column(truth, "symbols", [target.name], **target.settings)
    draft.column(previous, "previous_symbols", [])
    layer("cross_entropy", "cost", inputs=[out, truth], label_smoothing=0.1)
    generation = draft.config.model.generation
    generation.probabilities = out
    generation.previous = previous
    generation.eos_ids.append(END_SYMBOL)
    generation.max_length = 2 * target.size + 10
    generation.beam_size = 4
    _add_training(draft, survey)
    return draft


def _add_training(draft: Draft, survey: Survey) -> None:
    training = draft.config.training
    training.batch_size = size_for(survey.rows, _BATCH_SIZES)
    steps = math.ceil(survey.rows / training.batch_size)
    training.num_passes = min(max(math.ceil(_WANTED_STEPS / steps), 6), 150)
    training.batch_by_length = survey.rows > 20_000  # few rows would always meet the same others
    training.best_by = "last"  # the rate falls to the end, and a few rows rank passes badly
    optimizer = draft.config.optimizer
    optimizer.learning_method = "adamw"
    optimizer.learning_rate = 0.003
    optimizer.decay_rate = 0.1
    optimizer.learning_rate_schedule = "cosine"
    optimizer.gradient_clipping_norm = 1
