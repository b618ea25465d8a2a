"""The two columns of a sequence-to-sequence task, and the symbols that each is cut into."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from oarlock.data.column_index import numbered
from oarlock.data.encoders.symbols import character_symbols, word_symbols
from oarlock.data.table import Table
from oarlock.errors import DataError, Error, listed
from oarlock.scaffold.column_types import DROPPED, Guess
from oarlock.scaffold.options import InitOptions
from oarlock.scaffold.sample import Profile

_MOST_UNSEEN = 0.02  # of a new text's words, for words to be better than short rows of characters
_LONGEST_IN_CHARACTERS = 60  # on average
_MOST_WORDS = 16_000
_USUAL_NAMES = {
    "source",
    "target",
    "input",
    "output",
    "src",
    "tgt",
    "text",
    "word",
    "lemma",
    "question",
}


def sides_of(
    profiles: Mapping[str, Profile], options: InitOptions
) -> tuple[Guess, Guess, list[Guess]]:
    """The source, the target, and the other columns."""
    if len(options.targets) > 1 or options.pretrained or options.balance:
        raise Error("--task seq2seq takes one --target, and neither --pretrained nor --balance.")
    target = profiles[options.targets[0]]
    place = target.rows.table.name
    others = [name for name in profiles if name != target.name and name not in options.drop]
    if len(others) > 1:  # a row's number, or its language
        texts = [
            n for n in others if profiles[n].plain_numbers is None and profiles[n].distinct > 1
        ]
        others = texts or others
    if len(others) != 1:
        raise DataError(
            f"{place}: --task seq2seq reads one column besides the target, and this has "
            + (
                f"{listed(map(repr, others))}. Leave out the rest with --drop."
                if others
                else "none. Put a tab between each text and what it becomes."
            )
        )
    source = profiles[others[0]]
    for side in (source, target):
        if not any(side.rows.texts(side.name)):
            raise DataError(f"{place}: the column {side.name!r} is empty.")
    given, wanted = _side(source), _side(target)
    # Where the target has capitals, those of the source may be what decides them.
    if not any(text != text.lower() for text in target.rows.texts(target.name)):
        given.settings["lowercase"] = True
    rest = [name for name in profiles if name not in (source.name, target.name)]
    return given, wanted, [Guess(name, DROPPED, "one column is the source") for name in rest]


def starts_with_data(table: Table, options: InitOptions) -> bool:
    """Whether what was taken for a header is a pair like the others.

    A word is as good a name as any. So it takes a symbol that its column lacks to tell a header.
    """
    is_settled = "header" in options.read_overrides or not table.separator
    if is_settled or not all(map(str.isdecimal, options.targets)) or options.drop:
        return False
    if (
        len(table.names) != 2
        or table.names == numbered(2)
        or _USUAL_NAMES & set(map(str.lower, table.names))
    ):
        return False
    for name in table.names:
        texts = table.head.texts(name)
        words = Counter(word for text in texts for word in word_symbols(text))
        is_in_words = words.total() > 3 * len(words)
        cut = word_symbols if is_in_words else character_symbols
        if not set(cut(name)) <= {symbol for text in texts for symbol in cut(text)}:
            return False
    return True


def _side(profile: Profile) -> Guess:
    """A column's guess. Its size is the symbols of its longest text."""
    texts = profile.rows.texts(profile.name)
    rows: Sequence[list[str]] = list(map(word_symbols, texts))
    counts = Counter(word for row in rows for word in row)
    # The share of words that occur once estimates that of unseen ones in new texts.
    unseen = sum(count == 1 for count in counts.values()) / counts.total()
    is_short = statistics.mean(map(len, texts)) <= _LONGEST_IN_CHARACTERS
    is_unspaced = counts.total() < 1.5 * len(texts)
    settings: dict[str, Any] = {}
    if is_unspaced or (is_short and unseen > _MOST_UNSEEN):
        settings["characters"] = True
        rows = list(map(character_symbols, texts))
        counts = Counter(character for row in rows for character in row)
    elif unseen > _MOST_UNSEEN or len(counts) > _MOST_WORDS:
        settings |= {"min_count": 2, "max_vocabulary": _MOST_WORDS}
    unit = "characters" if "characters" in settings else "words"
    longest = max(map(len, rows))
    about = f"{len(counts):,} different {unit}, up to {longest:,} in a row"
    return Guess(profile.name, "symbols", about, settings, longest)
