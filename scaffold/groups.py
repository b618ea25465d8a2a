"""Finds the column whose rows belong together, such as those of one patient.

A category differs from it by its name, and by its few values with many rows each.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from oarlock.scaffold import column_names as names
from oarlock.scaffold.column_types import DROPPED, Guess, natural_type
from oarlock.scaffold.likeness import Pairs, Trait, likeness, pairs_within
from oarlock.scaffold.sample import Profile

_SOME = 10  # different values
_MANY = 20
_FEW_ROWS = 20  # for each value
_INPUTS_COMPARED = 20
_ALIKE = 0.3  # likenesses
CLOSE = 0.5
_VERY_CLOSE = 0.8
_SAME = 0.9
_CODE = re.compile(r"\S*\d\S*|\S+@\S+|\w+ \d+")


class Group(NamedTuple):
    """A column whose rows may belong together, and how alike their targets are."""

    profile: Profile
    is_id: bool  # or else it may be a quantity, and stays an input
    closeness: float  # of the targets within a group
    fixes_target: bool


def trait_of(profile: Profile, kind: str) -> Trait:
    """A column of this type as something to compare rows by."""
    if kind == "number":
        return Trait.of_numbers(profile.rows.numbers(profile.name, profile.unit))
    if kind in ("category", "labels"):
        return Trait.of_codes(profile.codes)
    return Trait.of_codes(np.full(len(profile.rows), -1))


class GroupFinder:
    """Measures columns as groups, against the target and the inputs."""

    def __init__(
        self, profiles: Mapping[str, Profile], inputs: Sequence[Guess], target: Profile, kind: str
    ) -> None:
        self._profiles = profiles
        self._inputs = {each.name: each for each in inputs}
        self._target = trait_of(target, kind)
        self._exact_target = trait_of(target, "category" if kind == "number" else kind)
        self._classes = target.distinct if kind == "category" else 0
        plain = [each for each in inputs if each.type in ("number", "category", "date", "text")]
        self._compared = plain[:_INPUTS_COMPARED]
        self._id_like = {e.name for e in inputs if e.type == "category" and e.size >= _MANY}
        timeless = {e.name for e in inputs if e.type != "date" and not names.is_named_time(e.name)}
        self._descriptive = timeless - self._id_like

    @functools.cached_property
    def _row_codes(self) -> np.ndarray[tuple[int, ...], np.dtype[np.intp]]:
        """Equal for the rows of the sample that have the same inputs."""
        if len(self._compared) < min(len(self._inputs), _INPUTS_COMPARED) or not self._compared:
            return np.arange(len(self._target.values))
        codes = np.stack([self._profiles[each.name].codes for each in self._compared], 1)
        return np.unique(codes, axis=0, return_inverse=True)[1].ravel()

    def _pairs(self, profile: Profile) -> Pairs:
        """Rows that share a value. Copies are alike in any column, and so show nothing."""
        pairs = pairs_within(profile.codes)
        if profile.name in self._inputs and len(self._inputs) == 1:
            return pairs
        return pairs[:, self._row_codes[pairs[0]] != self._row_codes[pairs[1]]]

    def measure(self, profile: Profile) -> Group:
        pairs = self._pairs(profile)
        fixes_target = likeness(pairs, self._exact_target) >= _SAME
        return Group(profile, True, likeness(pairs, self._target), fixes_target)

    def find(self, candidates: Sequence[Guess]) -> Group | None:
        """The best one: named as a group, then an id, then with the fewest and largest groups."""
        found = [group for each in candidates if (group := self._as_group(each))]
        return min(
            found,
            key=lambda group: (
                not is_named_group(group.profile),
                not group.is_id,
                group.profile.distinct + group.profile.total - group.profile.filled,
            ),
            default=None,
        )

    def _as_group(self, guess: Guess) -> Group | None:
        profile = self._profiles[guess.name]
        if guess.type not in ("category", "number", DROPPED) or not _could_group(profile):
            return None
        is_named = is_named_group(profile)
        subject = names.subject_of(profile.name)
        if not is_named and (profile.distinct < _SOME or subject in names.TIME):
            return None
        if subject in names.KINDS:
            return None
        group = self.measure(profile)
        if group.fixes_target and profile.distinct < 2 * self._classes:
            return None  # it is another name for the class
        if self._is_all_there_is(group, is_named):
            return None
        if is_named:
            return group
        if natural_type(profile) == "number" and not _is_spelled_as_id(profile):
            return self._as_numbered(group)
        return group if self._acts_as_id(group, subject) else None

    def _is_all_there_is(self, group: Group, is_named: bool) -> bool:
        """Whether the model has only ids to go by, as in a table of users, items and ratings."""
        own = {group.profile.name}
        if self._inputs.keys() <= own:
            return not (is_named and group.fixes_target)
        return not group.fixes_target and self._descriptive <= own and not self._id_like <= own

    def _acts_as_id(self, group: Group, subject: str) -> bool:
        profile = group.profile
        is_many = profile.distinct >= _MANY
        has_few_rows = is_many and profile.filled <= _FEW_ROWS * profile.distinct
        if profile.filled < profile.total / 2:
            return False
        if profile.name not in self._inputs and has_few_rows:
            return True  # no input is lost by it
        if subject in names.PLACES_AND_GOODS:
            return is_many and group.fixes_target and names.is_named_id(profile.name)
        is_betrayed = group.closeness >= CLOSE and self._other_inputs_tell(profile)
        if _is_spelled_as_id(profile):
            # Grades and diagnoses are spelled so too, and are worth keeping as inputs. With too
            # few pairs to tell, the closeness is NaN.
            is_likely = names.is_named_id(profile.name) or not group.closeness < _ALIKE
            return (has_few_rows and is_likely) or is_betrayed or (is_many and group.fixes_target)
        return is_many and group.closeness >= _VERY_CLOSE and (has_few_rows or is_betrayed)

    def _other_inputs_tell(self, profile: Profile) -> bool:
        """Whether a number is so alike within each value that a model knows the value by it."""
        pairs = self._pairs(profile)
        numbers = (each for each in self._compared if each.type == "number")
        return any(
            likeness(pairs, trait_of(self._profiles[each.name], "number")) >= _VERY_CLOSE
            for each in numbers
            if each.name != profile.name
        )

    def _as_numbered(self, group: Group) -> Group | None:
        """The group, if its numbers are ids: unlike a quantity's, neighbours share nothing."""
        profile = group.profile
        if profile.distinct < _MANY or profile.filled < 1.5 * profile.distinct:
            return None
        if not group.closeness >= _VERY_CLOSE:
            return None
        numbers = profile.rows.numbers(profile.name, profile.unit)
        values, firsts = np.unique(numbers, return_index=True)
        is_sorted = bool((np.diff(numbers) >= 0).all())
        counts_up = values[0] in (0, 1) and values[-1] <= 1.1 * profile.distinct
        is_erratic = likeness(np.stack([firsts[:-1], firsts[1:]]), self._target) < CLOSE - 0.1
        if is_erratic or (is_sorted and counts_up and group.fixes_target):
            return group._replace(is_id=bool(is_sorted or counts_up))
        return None


def _could_group(profile: Profile) -> bool:
    if profile.nested or not 4 <= profile.distinct <= 0.98 * profile.filled:
        return False
    if max(profile.counts.values()) > profile.counts.total() / 2:
        return False
    if profile.plain_numbers is not None:
        return profile.is_whole
    # An id such as 17a passes for a number with a unit.
    is_named = names.is_named_id(profile.name) or profile.name.casefold() in names.PEOPLE
    return natural_type(profile) == "category" or (natural_type(profile) == "number" and is_named)


def _is_spelled_as_id(profile: Profile) -> bool:
    if names.is_named_id(profile.name):
        return True
    if profile.plain_numbers is not None:
        return profile.share(re.compile(r"0\d+").fullmatch) > 0.02
    return profile.share(_CODE.fullmatch) > 0.9


def is_named_group(profile: Profile) -> bool:
    """Whether its name is that of a patient or the like, and it has values enough for that."""
    words = names.words_of(profile.name)
    subject = names.subject_of(profile.name)
    if not subject:
        return names.is_named_id(profile.name) and profile.distinct >= _SOME
    if subject not in names.PEOPLE | names.OTHER_GROUPS:
        return False
    if subject == "group" and words[0] != subject:
        return False  # a blood group, or an age group
    if subject == "group":
        return profile.distinct >= _MANY
    if _is_spelled_as_id(profile):
        return True
    if profile.plain_numbers is not None:  # a price per person is none
        return words[0] == subject and profile.distinct >= _SOME
    return profile.distinct >= (6 if subject in names.PEOPLE else _MANY)


def lies_within(inner: Profile, outer: Profile) -> bool:
    """Whether each value of one id has one value of another, as a visit has one patient."""
    pairs = pairs_within(inner.codes)
    is_id = _is_spelled_as_id(inner) and inner.distinct >= outer.distinct
    return is_id and bool((outer.codes[pairs[0]] == outer.codes[pairs[1]]).all())
