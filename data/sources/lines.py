"""The lines of a text file or a stream, whatever its encoding, line ends and compression."""

from __future__ import annotations

import codecs
import contextlib
import gzip
import io
import json
import select
import zlib
from collections import deque
from collections.abc import Iterator
from typing import Any

from oarlock.data.idx import GZIP_START
from oarlock.data.notes import Notes
from oarlock.errors import DataError

_BLOCK, _HEAD_LINES = 1 << 18, 300
LONGEST_LINE = 200_000_000  # characters; a JSON list or a book may be on one
_PAUSE = 0.1  # seconds of silence after which what has come of a stream is dealt with


def _as_western(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("oarlock-western", _as_western)


class Lines:
    """Each line ends in a line feed. `head` is the first of them, to look at before reading."""

    def __init__(self, stream: Any, name: str, encoding: str, notes: Notes) -> None:
        self.name, self.count, self._notes = name, 0, notes  # `count` is of those handed out
        self._raw, self.is_stream = stream, not stream.seekable()
        self._stream = gzip.GzipFile(fileobj=stream) if stream.peek(2)[:2] == GZIP_START else stream
        self._ready, self._rest, self._ended = deque[str](), io.StringIO(), False
        self._newlines = io.IncrementalNewlineDecoder(None, translate=True)
        start = self._read()
        self._encoding = _encoding_of(start, encoding)
        self._decoder = codecs.getincrementaldecoder(self._encoding or "utf-8")()
        self._take(start)
        self.skip(0)

    def _has_enough(self) -> bool:
        whole_row = len(self._ready) > 1 or (self._ready and self._ready[0].startswith("{"))
        return bool(whole_row) and self._is_silent()

    def _is_silent(self) -> bool:
        with contextlib.suppress(OSError, ValueError):  # Windows cannot ask this of a pipe
            return self.is_stream and not select.select([self._raw], [], [], _PAUSE)[0]
        return False

    def is_waiting(self) -> bool:
        return not self._ready and not self._ended and self._is_silent()

    def _read(self) -> bytes:
        try:
            return bytes(self._stream.read1(_BLOCK))
        except (EOFError, OSError, zlib.error):
            raise DataError(
                f"{self.name}: the file is truncated or damaged. Copy it again."
            ) from None

    def _take(self, block: bytes) -> None:
        self._ended, state = not block, self._decoder.getstate()
        try:
            text = self._decoder.decode(block, self._ended)
        except UnicodeError as error:
            line = (
                self.count + len(self._ready) + block[: getattr(error, "start", 0)].count(b"\n") + 1
            )
            fix = "Name its encoding with --encoding or data.encoding"
            if self._encoding:
                raise DataError(
                    f"{self.name}:{line}: this is not {self._encoding} text. {fix}."
                ) from None
            self._notes.add(
                "encoding",
                f"{self.name}:{line}: this is not UTF-8, so it is read as Latin-1. {fix} if that "
                "is wrong.",
            )
            self._decoder.setstate(state)
            self._decoder.errors = "oarlock-western"
            text = self._decoder.decode(block, self._ended)
        text = self._newlines.decode(text.replace("\0", "").replace("\ufeff", ""), self._ended)
        *whole, rest = text.split("\n")
        if whole:
            whole[0], self._rest = self._rest.getvalue() + whole[0], io.StringIO()
        self._rest.write(rest)
        if self._rest.tell() > LONGEST_LINE:
            raise DataError(
                f"{self.name}:{self.count + len(self._ready) + 1}: this line is longer than the "
                f"limit, {LONGEST_LINE:,} characters. Put each row on a line of its own."
            )
        self.ends_open = self._ended and bool(self._rest.tell())
        whole += [self._rest.getvalue()] if self.ends_open else []
        self._ready.extend(line + "\n" for line in whole)

    def __iter__(self) -> Iterator[str]:
        while True:
            while self._ready:
                self.count += 1
                yield self._ready.popleft()
            if self._ended:
                return
            self._take(self._read())

    def skip(self, count: int) -> None:
        for _ in zip(range(count), self, strict=False):
            pass
        while not self._ended and len(self._ready) < _HEAD_LINES and not self._has_enough():
            self._take(self._read())
        self.head = list(self._ready)[:_HEAD_LINES]


def _encoding_of(start: bytes, told: str) -> str:
    """Empty for UTF-8 that may turn out to be Latin-1. What a file plainly is comes first."""
    try:
        told = told and codecs.lookup(told).name
        b"a".decode(told or "ascii", "ignore")  # refuses the codecs that are not for text
    except LookupError:
        raise DataError(f"there is no encoding {told!r}. Try latin-1.") from None
    marked = json.detect_encoding(start)
    if marked != "utf-8":
        return marked
    is_utf8 = not start.isascii() and "\ufffd" not in start.decode("utf-8", "replace")[:-1]
    return "" if is_utf8 or (told.startswith(("utf-16", "utf-32")) and b"\0" not in start) else told
