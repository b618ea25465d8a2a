"""Lays out a batch's predictions as a table, with a row for each sample, token or step."""

from __future__ import annotations

import itertools
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from oarlock.data.dataset import Column
from oarlock.data.images.image_source import ImageSource
from oarlock.data.sentences import Sentence
from oarlock.data.tags import are_chunk_tags, chunks
from oarlock.graph.graph import Graph
from oarlock.kernels.types import Array
from oarlock.model.decoding import (
    Columns,
    DecodedColumn,
    decode_images,
    decode_rows,
    decode_samples,
    objects,
    outputs_images,
)
from oarlock.model.heads import Head
from oarlock.values.ragged import Ragged, rows_of


class BatchInputs(NamedTuple):
    """What the table takes from a batch's input."""

    start: int  # how many samples came before it
    kept: Mapping[str, Sequence[str]]  # the columns to show beside the predictions
    tokens: Sequence[Sequence[str]] | None  # of each sample, where a file has one on each line
    sentences: Sequence[Sentence] | None  # of each sample, where a tagger has them as texts
    images: Sequence[ImageSource]  # the input images, if they are files


def prediction_table(
    graph: Graph,
    heads: Sequence[Head],
    outputs: Sequence[Column],
    inputs: BatchInputs,
    top_k: int | None,
) -> Columns:
    """The kept columns, and then those of each head."""
    first = outputs[0]
    is_by_token = _has_a_step_for_each_token(outputs, inputs)
    if not isinstance(first, Ragged) or not (is_by_token or heads[0].kind == "layer"):
        return _by_sample(graph, heads, outputs, inputs, top_k)
    predicted = side_by_side(
        (head, decode_rows(head, rows_of(output), top_k))
        for head, output in zip(heads, outputs, strict=True)
    )
    layout = _by_token if is_by_token else _by_step
    return layout(predicted, first.lengths, inputs)


def _has_a_step_for_each_token(outputs: Sequence[Column], inputs: BatchInputs) -> bool:
    if inputs.tokens is None:
        return False
    lengths = list(map(len, inputs.tokens))
    return all(isinstance(each, Ragged) and each.lengths.tolist() == lengths for each in outputs)


def _by_sample(
    graph: Graph,
    heads: Sequence[Head],
    outputs: Sequence[Column],
    inputs: BatchInputs,
    top_k: int | None,
) -> Columns:
    parts = []
    for number, (head, output) in enumerate(zip(heads, outputs, strict=True)):
        if outputs_images(graph, head):
            images = decode_images(head, rows_of(output), inputs.images)
            parts.append((head, {"prediction": DecodedColumn(images, image_head=number)}))
        else:
            columns = decode_samples(head, output, top_k)
            parts.append((head, columns | _of_sentences(head, columns, inputs.sentences)))
    predicted = side_by_side(parts)
    kept = {name: DecodedColumn(objects(cells)) for name, cells in inputs.kept.items()}
    return kept_apart(kept, predicted) | predicted


def _of_sentences(head: Head, predicted: Columns, sentences: Sequence[Sentence] | None) -> Columns:
    """The words that a tagger's prediction is for, and the entities that its tags mark."""
    tags = predicted.get("prediction")
    if sentences is None or tags is None or tags.lengths is None:
        return {}
    if tags.lengths.tolist() != [len(each.words) for each in sentences]:
        return {}
    words = objects(word for each in sentences for word in each.words)
    columns = {"tokens": DecodedColumn(words, lengths=tags.lengths)}
    if not are_chunk_tags(head.target_info.classes[1:]):
        return columns
    entities = objects(
        [f"{sentence.stretch(start, stop)} ({kind})" for start, stop, kind in sorted(chunks(own))]
        for sentence, own in zip(sentences, tags.array(), strict=True)
    )
    return {"entities": DecodedColumn(entities, label_separator="; "), **columns}


def _by_token(predicted: Columns, lengths: Array, inputs: BatchInputs) -> Columns:
    places = {
        "sentence": _sample_numbers(lengths, inputs.start),
        "token": DecodedColumn(objects(itertools.chain.from_iterable(inputs.tokens or ()))),
    }
    kept = {
        name: DecodedColumn(objects(token for cell in cells for token in cell.split(" ")))
        for name, cells in inputs.kept.items()
    }
    return places | kept_apart(kept, places | predicted) | predicted


def _by_step(predicted: Columns, lengths: Array, inputs: BatchInputs) -> Columns:
    steps = np.concatenate([np.arange(1, length + 1) for length in lengths.tolist()])
    places = {"row": _sample_numbers(lengths, inputs.start), "step": DecodedColumn(steps)}
    kept = {
        name: DecodedColumn(objects(cells).repeat(lengths)) for name, cells in inputs.kept.items()
    }
    return kept_apart(kept, places | predicted) | places | predicted


def _sample_numbers(lengths: Array, start: int) -> DecodedColumn:
    """The number of each step's sample, from 1."""
    return DecodedColumn((start + 1 + np.arange(len(lengths))).repeat(lengths))


def side_by_side(parts: Iterable[tuple[Head, Columns]]) -> Columns:
    """The columns of several targets. The first keeps the plain titles."""
    joined: Columns = {}
    for head, columns in parts:
        is_first = not joined
        has_probabilities = any(title.startswith("probability") for title in joined)
        is_ranked = "probability" in columns  # then probability_2 is of a rank, not a class
        for title, column in columns.items():
            if not is_first:
                title = _for_further_target(head, title, has_probabilities or is_ranked)
            while title in joined:
                title += f"_{head.name}"
            joined[title] = column
    return joined


def _for_further_target(head: Head, title: str, probabilities_are_taken: bool) -> str:
    """The title of a column that is not the first target's, which has to say whose it is."""
    has_columns = len(head.target_info.columns) > 1
    if head.kind == "layer" or (head.kind == "numbers" and has_columns and "_" in title):
        return title
    if title.startswith("probability_") and not probabilities_are_taken:
        return title
    if head.kind == "flags" and has_columns:  # each column is a label, so none names them all
        return "prediction_labels" if title == "prediction" else title
    return f"{title}_{head.name}"


def kept_apart(kept: Columns, taken: Container[str]) -> Columns:
    """The input's columns. One whose name is taken by an output is titled NAME_given."""
    renamed: Columns = {}
    for name, column in kept.items():
        title = name
        while title in taken or title in renamed or (title != name and title in kept):
            title += "_given"
        renamed[title] = column
    return renamed
