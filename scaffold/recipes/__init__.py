"""A model for each kind of data: a branch for each input, and a head for each target."""

from __future__ import annotations

from oarlock.errors import Error
from oarlock.scaffold.column_types import MOST_ONE_HOT
from oarlock.scaffold.draft import Draft
from oarlock.scaffold.recipes import (
    ensemble,
    forecast,
    images,
    pretrained,
    seq2seq,
    series,
    table,
    tagger,
    text,
)
from oarlock.scaffold.recipes.heads import add_heads
from oarlock.scaffold.recipes.training import add_training
from oarlock.scaffold.survey import Survey


def draft_for(survey: Survey) -> Draft:
    """The layers, the columns and the training settings for a survey."""
    if survey.forecast:
        return forecast.forecaster(survey.forecast, survey.targets)
    if survey.targets[0].type == "symbols":
        return seq2seq.transducer(survey)
    draft = pretrained.start(survey.backbone) if survey.backbone else Draft()
    draft.weight_column = survey.weight
    targets = {each.type for each in survey.targets}
    if targets & {"mask", "tokens"} and len(survey.targets) > 1:
        raise Error(
            "masks or tags must be the only target here. Add the others to the config by hand."
        )
    heads: list[str] = []
    if survey.is_plain_table:
        ensemble.add_ensemble(draft, survey)
    elif "mask" in targets:
        images.add_segmenter(draft, survey)
    elif "tokens" in targets:
        tagger.add_tagger(draft, survey)
    else:
        heads = add_heads(draft, survey, _trunk(draft, survey, _branches(draft, survey)))
        if survey.backbone and not survey.backbone.tuning:
            pretrained.make_linear(draft, survey, heads)
    if not survey.is_plain_table:
        add_training(draft, survey)
    if series.has_few_series(survey):
        series.adjust_training(draft, survey, heads)
    if "category" in targets and not survey.weight:  # calibration counts each row once
        draft.config.training.calibrate = True
    if survey.backbone:
        pretrained.adjust_training(draft, survey, survey.backbone)
    return draft


def _branches(draft: Draft, survey: Survey) -> list[str]:
    """Adds the layers that make a vector of each input, and returns the vectors' names."""
    backbone = survey.backbone
    vectors = [pretrained.add_features(draft, backbone)] if backbone else []
    vectors += table.add_table(draft, survey)
    inputs = [each for each in survey.inputs if not (backbone and backbone.replaces(each))]
    pair = [each for each in survey.pair if each in inputs]
    for guess in inputs:
        if guess.type == "category" and guess.size > MOST_ONE_HOT:
            vectors.append(table.add_large_category(draft, guess))
        elif guess.type == "text" and not (guess in pair and survey.is_pair_alike):
            vectors.append(text.add_text(draft, survey, guess))
        elif guess.type == "tokens":
            vectors.append(text.add_tokens(draft, survey, guess))
        elif guess.type == "image":
            vectors.append(images.add_image(draft, survey, guess))
        elif guess.type == "series":
            vectors += series.add_series(draft, survey, guess)
    if pair:
        vectors.append(text.add_comparison(draft, survey, pair))
    return vectors


def _trunk(draft: Draft, survey: Survey, vectors: list[str]) -> list[str]:
    """Adds the layers that the heads share, and returns what a head is to read."""
    kinds = {each.type for each in survey.inputs}
    if kinds <= {"text", "tokens", "series"} or (survey.backbone and len(vectors) == 1):
        return vectors
    if survey.backbone:  # hidden layers alone would lose much of its features
        return [vectors[0], table.add_hidden_layers(draft, survey, vectors)]
    if kinds == {"image"} and len(vectors) > 1:
        return [draft.layer("concat", "hidden", inputs=vectors, drop_rate=0.3)]
    if kinds == {"image"}:
        return [draft.layer("dropout", "hidden", drop_rate=0.3)]
    return [table.add_hidden_layers(draft, survey, vectors)]
