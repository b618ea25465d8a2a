"""CoNLL: a token on each line, and a blank line after each sentence. A row is a sentence."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from oarlock.data.column_index import numbered
from oarlock.data.lines import Lines
from oarlock.data.read_options import ReadOptions
from oarlock.data.sniff.numbers import looks_like_number
from oarlock.data.sniff.parser import SniffingParser
from oarlock.data.sources.chunking import in_parts
from oarlock.data.table import Table, Warnings
from oarlock.errors import DataError

_NOTE = re.compile(r"-DOCSTART-|# \S+ = |# new(doc|par)")
# In CoNLL-U, neither a contraction of words 4 and 5 (4-5) nor an elided word (4.1) is a word.
_NO_WORD = re.compile(r"\d+[-.]\d+\t(?:[^\t]*\t){8}[^\t]*")


def _cells(line: str) -> list[str]:
    # Not str.split, which also cuts at a no-break space.
    parts = (
        part.strip(" ") for part in line[:-1].split("\t" if "\t" in line.strip(" \t\n") else " ")
    )
    return [part.strip("\t") for part in parts if part.strip("\t")]


def _has_tabs(head: list[str]) -> bool:
    uncommented = [line.strip() for line in head if line.strip() and not line.startswith("#")]
    return 2 * sum("\t" in line for line in uncommented) > len(uncommented)


def _token_lines(lines: Iterable[str], has_tabs: bool) -> Iterator[str]:
    """The lines of words, and the blank ones between sentences."""
    for line in lines:
        is_comment = has_tabs and line.startswith("#") and "\t" not in line
        if not (is_comment or _NOTE.match(line) or _NO_WORD.fullmatch(line)):
            yield line


def _tokens(head: list[str]) -> list[list[str]]:
    return list(filter(None, map(_cells, _token_lines(head, _has_tabs(head)))))


def _even_width(tokens: list[list[str]]) -> int:
    """The number of columns that nearly all lines have, or 0 if they differ."""
    width, count = Counter(map(len, tokens)).most_common(1)[0] if tokens else (0, 0)
    return width if count >= 0.95 * len(tokens) else 0


def is_conll(head: list[str], needs_chunk_tags: bool) -> bool:
    """Whether these lines are CoNLL. A table with blank rows looks much the same."""
    breaks = len(re.findall(r"\n[ \t]*\n", "".join(head).strip()))
    tokens = _tokens(head) if breaks else []
    if _even_width(tokens) < 2 or not 2 <= breaks <= len(tokens) / 2:
        return False
    if needs_chunk_tags:
        return all(re.fullmatch(r"O|[BIES]-\S+", cells[-1]) for cells in tokens[1:])
    numbers = sum(looks_like_number(cell) for cells in tokens for cell in cells)
    separated = max(sum(mark in "".join(cells) for cells in tokens) for mark in ",;")
    return numbers <= 0.6 * sum(map(len, tokens)) and separated < 0.9 * len(tokens)


def has_whole_sentences(head: list[str], options: ReadOptions) -> bool:
    """Whether a file for a tagger has a sentence on each line, and not a token."""
    tokens = _tokens(head)
    width = _even_width([cells for cells in tokens if not cells[0].startswith("#")])
    if width == 1 or not tokens or any("\t" in line for line in head):
        return False
    if 2 * sum(cells[-1] in options.classes for cells in tokens) > len(tokens):
        return False
    return not 0 < width <= len(options.column_names) or len(tokens) < 5


def _names(width: int, options: ReadOptions, file: str) -> list[str]:
    if width > len(options.column_names) > 0:
        raise DataError(
            f"{file}: its lines have {width} columns, and the training file's had "
            f"{len(options.column_names)}. A line is one token, and a blank line ends a sentence."
        )
    unlabelled = [name for name in options.column_names if name not in options.targets]
    return unlabelled if options.is_unlabelled and len(unlabelled) == width else numbered(width)


def read_conll(lines: Lines, options: ReadOptions, warnings: Warnings) -> Table:
    """The table of a CoNLL file, with a list of tokens in each cell."""
    widths = Counter(map(len, _tokens(lines.head)))
    if not widths:
        raise DataError(f"{lines.name}: the file holds no tokens.")
    width = widths.most_common(1)[0][0]

    def sentences() -> Iterator[tuple[list[list[str]], int]]:
        tokens: list[list[str]] = []
        start = 0
        for cells in map(_cells, _token_lines(lines, _has_tabs(lines.head))):
            if len(cells) == width:  # even if it starts with #, which is a token in newspaper text
                start = start if tokens else lines.count
                tokens.append(cells)
            elif cells and not cells[0].startswith("#"):
                raise DataError(
                    f"{lines.name}:{lines.count}: this line has {len(cells)} columns, and the "
                    f"others have {width}. A line is one token, and a blank line ends a sentence."
                )
            elif tokens and not cells:
                yield list(map(list, zip(*tokens, strict=True))), start
                tokens = []
        if tokens:
            yield list(map(list, zip(*tokens, strict=True))), start

    parts = in_parts(sentences(), lines.is_waiting if lines.is_stream else None)
    return Table(
        lines.name,
        _names(width, options, lines.name),
        parts,
        options,
        warnings,
        kind="conll",
        parser_type=SniffingParser,
    )
