"""Choosing the next id: greedily, by sampling, or by a beam search."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from oarlock.errors import Error, RunError
from oarlock.kernels.types import Array

MOST_BEAMS = 256
ENDED = -1  # in place of an id


class Sequences(Protocol):
    """Sequences that a model continues."""

    probabilities: Array  # [sequences, ids]

    def feed(self, ids: Array, parents: Array | None = None) -> None: ...


class Result(NamedTuple):
    """Generated ids, with any that ended them, and the sum of their probabilities' logarithms."""

    ids: Array
    score: float


@dataclass(frozen=True)
class Search:
    """How to generate. The fields are the options of `oarlock generate`, and of the config."""

    max_length: int
    beam_size: int = 1
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    seed: int | None = None
    num_results: int = 1
    eos_ids: Sequence[int] = ()
    banned_ids: Sequence[int] = ()
    log_prob: bool = True
    drops_finished: bool = False

    def __post_init__(self) -> None:
        for name, least, most in (
            ("max_length", 1, 2**31),
            ("beam_size", 1, MOST_BEAMS),
            ("top_k", 1, 2**31),
            ("seed", 0, 2**63),
        ):
            value = getattr(self, name)
            is_whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
            if value is not None and not (is_whole and least <= value <= most):
                raise Error(f"{name} is {value!r}. Give a whole number from {least} to {most:,}.")
        if self.temperature is not None and not _is_within(self.temperature, 1e6):
            raise Error(f"temperature is {self.temperature!r}. Give 0 or more, such as 0.8.")
        if self.top_p is not None and not (_is_within(self.top_p, 1) and self.top_p):
            raise Error(f"top_p is {self.top_p!r}. Give a share above 0, up to 1, such as 0.9.")
        if self.is_sampled and self.beam_size > 1:
            raise Error(
                "a beam search does not sample. Give either beam_size, or temperature, top_k and "
                "top_p."
            )

    @property
    def is_sampled(self) -> bool:
        is_asked = any(each is not None for each in (self.temperature, self.top_k, self.top_p))
        return is_asked and self.temperature != 0

    def gains(self, p: Array) -> Array:
        """What these probabilities add to a score."""
        with np.errstate(divide="ignore"):
            return np.log(p, dtype=float) if self.log_prob else p.astype(float)


def _is_within(value: object, most: float) -> bool:
    return isinstance(value, int | float | np.number) and 0 <= float(value) <= most


def _allowed(sequences: Sequences, search: Search) -> Array:
    p = sequences.probabilities
    if np.isnan(p.max()):
        raise RunError("the model gives NaN. Look for a value far from the training data's.")
    p[:, list(search.banned_ids)] = 0
    return p


def _sampled(p: Array, search: Search, rng: np.random.Generator) -> int:
    """One id, after the temperature, top_k and then top_p have reshaped the probabilities."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        logarithms = np.log(p, dtype=float)
        weights = np.exp((logarithms - logarithms.max()) / (search.temperature or 1))
    if search.top_k or search.top_p:
        falling = np.sort(weights)[::-1][: search.top_k]
        totals = falling.cumsum()
        last = np.searchsorted(totals, (search.top_p or 1) * totals[-1])
        weights[weights < falling[last]] = 0
    totals = weights.cumsum()
    return min(int(np.searchsorted(totals, rng.random() * totals[-1], "right")), len(p) - 1)


def single_paths(
    sequences: Sequences, search: Search, limits: Array, first: int = 0
) -> Iterator[tuple[Array, Array]]:
    """Each step's id for each sequence, or ENDED, and what it adds to the score.

    `limits` are the most ids of each. They are numbered from `first`, and a sample follows from
    the seed and that number alone.
    """
    rows = np.arange(len(limits))
    seeds = [None if search.seed is None else [search.seed, first + k] for k in rows.tolist()]
    generators = list(map(np.random.default_rng, seeds)) if search.is_sampled else []
    is_live = limits > 0
    for length in range(1, int(limits.max()) + 1):
        p = _allowed(sequences, search)
        ids = p.argmax(1)
        for k in np.flatnonzero(is_live) if generators else ():
            ids[k] = _sampled(p[k], search, generators[k])
        yield np.where(is_live, ids, ENDED), np.where(is_live, search.gains(p[rows, ids]), 0)
        is_live = is_live & ~np.isin(ids, search.eos_ids) & (length < limits)
        if not is_live.any():
            return
        sequences.feed(ids)


def results_of(steps: Iterator[tuple[Array, Array]]) -> list[list[Result]]:
    """What `single_paths` gives, as one result for each sequence."""
    ids, gains = (np.stack(each, 1) for each in zip(*steps, strict=True))
    scores = gains.sum(1).tolist()
    return [[Result(own[own != ENDED], score)] for own, score in zip(ids, scores, strict=True)]


class _Path(NamedTuple):
    score: float
    ids: tuple[int, ...]
    place: int = 0  # of the path that it extends, within the beam


class _Beam:
    """The search for one input."""

    def __init__(self, search: Search, limit: int) -> None:
        self._search = search
        self._limit = limit
        self.live = [_Path(0, ())]
        self._finished: list[_Path] = []
        self._lowest = 0.0  # of the finished paths that were ever kept

    def extend(self, ids: Sequence[Sequence[int]], gains: Sequence[Sequence[float]]) -> None:
        """Takes a step, given the likeliest ids of each live path."""
        search = self._search
        candidates: list[_Path] = []
        for place, path in enumerate(self.live):
            for new, gain in zip(ids[place], gains[place], strict=True):
                longer = _Path(path.score + gain, (*path.ids, new), place)
                is_finished = new in search.eos_ids or len(longer.ids) >= self._limit
                if longer.score > -math.inf:
                    (self._finished if is_finished else candidates).append(longer)
        self.live = _best(candidates)[: search.beam_size]
        self._finished = _best(self._finished)
        if self.live and self._is_decided():
            self.live = []

    def _is_decided(self) -> bool:
        search = self._search
        best = self.live[0].score
        if not search.drops_finished:  # a score of logarithms can only fall
            needed = self._finished[search.num_results - 1 :]
            return search.log_prob and bool(needed) and needed[0].score >= best
        self._finished = [each for each in self._finished if each.score >= self.live[-1].score]
        self._lowest = min([self._lowest, *(each.score for each in self._finished)])
        return len(self._finished) >= search.beam_size and self._lowest >= best

    def results(self) -> list[Result]:
        best = self._finished[: self._search.num_results]
        return [Result(np.array(each.ids), each.score) for each in best]


def _best(paths: Sequence[_Path]) -> list[_Path]:
    return sorted(paths, key=lambda path: -path.score)


def beam_search(sequences: Sequences, search: Search, limits: Array) -> list[list[Result]]:
    """The best results for each input, which has `beam_size` of the sequences in a row."""
    width = search.beam_size
    beams = [_Beam(search, limit) for limit in limits.tolist()]
    while True:
        p = _allowed(sequences, search)
        likeliest = np.argpartition(-p, min(width, p.shape[1]) - 1, axis=1)[:, :width]
        gains = search.gains(np.take_along_axis(p, likeliest, 1)).tolist()
        choices = likeliest.tolist()
        ids = np.zeros(len(p), np.int32)
        parents = np.arange(len(p))
        for start, beam in zip(range(0, len(p), width), beams, strict=True):
            beam.extend(choices[start : start + width], gains[start : start + width])
            for row, path in enumerate(beam.live, start):
                ids[row] = path.ids[-1]
                parents[row] = start + path.place
        if not any(beam.live for beam in beams):
            return [beam.results() for beam in beams]
        sequences.feed(ids, parents)
