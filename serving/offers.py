"""Finds the endpoints that a model can serve, and warms each up."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from oarlock.data.forecast.layout import ForecastLayout
from oarlock.errors import DataError
from oarlock.model.generation.generator import Generator, generates_from_inputs, generation_of
from oarlock.model.predictor import TablePredictor
from oarlock.model.preprocessing import open_pipeline
from oarlock.proto.config import TOKENIZER, asset_text
from oarlock.serving.columns import input_columns
from oarlock.serving.endpoint import Endpoint
from oarlock.serving.forecasting import Forecast, PredictSeries
from oarlock.serving.generating import Generate
from oarlock.serving.limits import Limits
from oarlock.serving.predicting import Embed, Predict, gives_embeddings
from oarlock.serving.refusal import Refusal


def endpoints_of(
    predictor: TablePredictor, limits: Limits, top_k: int | None = None
) -> Iterator[Endpoint]:
    """The endpoints of a model, with its chief one first."""
    resolved = predictor.resolved
    config = resolved.config
    predict: Predict
    if config.data.HasField("forecast"):
        layout = ForecastLayout(open_pipeline(resolved.as_config))
        yield Forecast(predictor, layout, limits)
        predict = PredictSeries(predictor, layout, limits)
    elif generates_from_inputs(resolved.graph) and predictor.heads[0].kind != "layer":
        columns = input_columns(resolved, Generator(config, resolved.graph).context)
        # A prompt is the cell of the first column, so that must be no image: it would be a path.
        first = config.data.columns[0].column[:1] if config.data.columns else []
        if [(each.name, each.kind) for each in columns] == [(name, "text") for name in first]:
            yield Generate(predictor, limits)
        predict = Predict(predictor, columns, limits)
    else:
        layers = predictor.graph.data_for([head.value for head in predictor.heads])
        columns = input_columns(resolved, layers)
        if gives_embeddings(predictor):
            yield Embed(predictor, columns, limits)
        elif _continues_texts(predictor):
            yield Generate(predictor, limits)
        predict = Predict(predictor, columns, limits)
    predict.top_k = top_k
    yield predict


def _continues_texts(predictor: TablePredictor) -> bool:
    config = predictor.resolved.config
    has_tokens = bool(config.data.text.vocabulary or asset_text(config.data, TOKENIZER))
    generates = generation_of(config, predictor.resolved.graph) is not None
    return has_tokens and generates and predictor.heads[0].kind != "layer"


def warm_up(endpoint: Endpoint) -> Any:
    """Has the model answer, so that no client waits for kernels. Returns an item of an answer.

    Our made-up rows may not suit the model, and then it returns None. Any other fault stops the
    server before it starts.
    """
    item = None
    for body in endpoint.warm_up_bodies():
        try:
            items = endpoint.answer([endpoint.read(body)])
        except (DataError, Refusal):
            continue
        item = items[0] if item is None else item
    return item
