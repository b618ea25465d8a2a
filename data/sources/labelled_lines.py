"""A label and a text on each line: fastText's `__label__x text`, or a plain `x text`."""

from __future__ import annotations

import re
import statistics
from collections import Counter
from collections.abc import Callable

from oarlock.data.file_kinds import is_image
from oarlock.data.lines import Lines
from oarlock.data.read_options import ReadOptions
from oarlock.data.sniff.numbers import looks_like_number
from oarlock.data.sniff.parser import SniffingParser
from oarlock.data.sources.chunking import in_parts
from oarlock.data.table import Table, Warnings

LABEL_SEPARATOR = ";"  # between the labels of a line that has several
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*(?:,(?=\s))?")
_FEWEST_LINES = 6


def _filled(head: list[str]) -> list[str]:
    return [line for line in head if not line.isspace()]


def is_fasttext(head: list[str]) -> bool:
    """Whether most lines have a label at one end, with no comma or quote that makes it a cell."""
    ends = ((words[0], words[-1]) for words in map(str.split, _filled(head)))
    marked = sum(any(re.fullmatch(r'__label__[^,;"]+,?', word) for word in own) for own in ends)
    return 2 * marked > len(_filled(head))


def is_labelled(head: list[str], options: ReadOptions) -> bool:
    """Whether each line starts with a label and a space, and a text of any length follows."""
    lines = [line.split() for line in _filled(head)]
    firsts = Counter(words[0] for words in lines)
    if options.usual_format == "labelled":
        known = sum(count for word, count in firsts.items() if word in options.classes)
        if options.is_unlabelled:  # a lone text may well start with such a word
            return known == len(lines) > 1
        return 2 * known > len(lines)
    if options.column_names or len(lines) < _FEWEST_LINES or any("\t" in line for line in head):
        return False
    if 2 * sum(any(map(is_image, words)) for words in lines) > len(lines):
        return False  # a list of image files, whose paths may have spaces
    are_plain = all(re.fullmatch(r"[\w:/+.-]+", word) for word in firsts)
    lengths = list(map(len, lines))
    words = [word for own in lines for word in own[1:]]
    are_texts = statistics.mean(lengths) >= 3 and 2 * sum(map(looks_like_number, words)) < len(
        words
    )
    is_even = max(Counter(lengths).values()) >= 0.9 * len(lines)  # as the columns of a table are
    is_repeated = 2 * sum(count == 1 for count in firsts.values()) < len(lines)
    return are_plain and are_texts and is_repeated and not is_even


def _table(
    kind: str,
    lines: Lines,
    options: ReadOptions,
    warnings: Warnings,
    split: Callable[[str], list[str]],
) -> Table:
    rows = (
        (split(line), lines.count) for line in lines if options.is_unlabelled or not line.isspace()
    )
    return Table(
        lines.name,
        options.named("text", "label"),
        in_parts(rows, lines.is_waiting if lines.is_stream else None),
        options,
        warnings,
        kind=kind,
        parser_type=SniffingParser,
    )


def read_fasttext(lines: Lines, options: ReadOptions, warnings: Warnings) -> Table:
    def split(line: str) -> list[str]:
        labels = (label.removesuffix(",") for label in _FASTTEXT_LABEL.findall(line))
        return [_FASTTEXT_LABEL.sub("", line), LABEL_SEPARATOR.join(labels)]

    return _table("fasttext", lines, options, warnings, split)


def read_labelled_lines(lines: Lines, options: ReadOptions, warnings: Warnings) -> Table:
    def split(line: str) -> list[str]:
        label, text = [*line.split(maxsplit=1), "", ""][:2]
        return [text, label]

    return _table("labelled", lines, options, warnings, split)
