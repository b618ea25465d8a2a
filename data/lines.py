"""The lines of a text file or a stream, whatever its encoding, line ends and compression."""

from __future__ import annotations

import codecs
import gzip
import io
import itertools
import zlib
from collections import deque
from collections.abc import Iterator
from typing import Any

from oarlock.data.file_kinds import GZIP_START
from oarlock.data.table import Warnings
from oarlock.errors import DataError
from oarlock.system import pipes
from oarlock.system.text_encoding import WESTERN, encoding_of, require_text

_BLOCK = 1 << 18
_HEAD_LINES = 300
LONGEST_LINE = 200_000_000  # characters; a JSON list or a book may be on one
_PAUSE = 0.1  # seconds of silence after which what has come of a stream is dealt with
_FIX = "Name its encoding with --encoding or data.encoding"


class Lines:
    """The lines of a file, each ending in a line feed.

    `head` is the first of them, to look at before reading. `encoding` is the one that the user
    gave. `usual_encoding` is the training file's, for a file that turns out not to be Unicode.
    """

    def __init__(
        self, stream: Any, name: str, encoding: str, warnings: Warnings, usual_encoding: str = ""
    ) -> None:
        self.name = name
        self.is_stream = pipes.is_stream(stream)
        self._warnings = warnings
        self._raw = stream
        self._offset = 0 if self.is_stream else stream.tell()
        self._encoding = _codec_name(encoding)  # empty while all is plain ASCII
        self._usual_encoding = _codec_name(usual_encoding)
        self._start()

    def _start(self) -> None:
        self.count = 0  # of the lines handed out
        self.has_ended = False  # all the lines that are left have been read ahead
        is_packed = self._raw.peek(2)[:2] == GZIP_START
        self._stream = gzip.GzipFile(fileobj=self._raw) if is_packed else self._raw
        self._ready = deque[str]()
        self._rest = io.StringIO()  # a line that has not ended yet
        self._newlines = io.IncrementalNewlineDecoder(None, translate=True)
        self._decoder = codecs.getincrementaldecoder(self._encoding or "ascii")()
        self._is_at_start = True
        self._take()
        self.skip(0)

    def rewind(self) -> None:
        """Goes back to the first line. A stream cannot."""
        self._raw.seek(self._offset)
        self._start()

    def _has_enough(self) -> bool:
        whole_row = len(self._ready) > 1 or (self._ready and self._ready[0].startswith("{"))
        return bool(whole_row) and self._is_silent()

    def _is_silent(self) -> bool:
        return self.is_stream and pipes.is_silent(self._raw, _PAUSE)

    def is_waiting(self) -> bool:
        return not self._ready and not self.has_ended and self._is_silent()

    def _place(self, block: bytes, offset: int) -> str:
        line = self.count + len(self._ready) + block.count(b"\n", 0, offset) + 1
        return f"{self.name}:{line}"

    def _read(self) -> bytes:
        """The next block. The first that is not plain ASCII settles the encoding."""
        try:
            block: bytes = self._stream.read1(_BLOCK)
            if not self._encoding and (not block.isascii() or b"\0" in block[:2]):
                if not block.endswith((b"\n", b"\r", b"\n\0")):
                    block += self._stream.readline(LONGEST_LINE)  # so as to cut no character
                self._settle_encoding(block)
        except (EOFError, OSError, zlib.error):
            raise DataError(
                f"{self.name}: the file is truncated or damaged. Copy it again."
            ) from None
        if self._is_at_start:
            require_text(block, self._encoding, self.name, DataError)
        self._is_at_start = False
        return block

    def _settle_encoding(self, block: bytes) -> None:
        end = block.rfind(b"\n\0")  # in UTF-16, the byte of a line feed is only half of it
        found = encoding_of(block[: end + end % 2] if end > 0 else block)
        if self._is_at_start:
            require_text(block, found, self.name, DataError)
        place = self._place(block, len(block) - len(block.lstrip(bytes(range(128)))))
        if found in ("", WESTERN) and not self._usual_encoding.startswith("utf"):
            found = self._usual_encoding or found
        if not found:
            raise DataError(f"{place}: this is not UTF-8, UTF-16 or Latin-1 text. {_FIX}.")
        if found == WESTERN != self._usual_encoding:
            message = f"this is not UTF-8, so it is read as Latin-1. {_FIX} if that is wrong."
            self._warnings.add("encoding", f"{place}: {message}")
        self._encoding = codecs.lookup(found).name
        self._decoder = codecs.getincrementaldecoder(found)()

    def _take(self) -> None:
        """Makes lines of the next block."""
        block = self._read()
        self.has_ended = not block
        try:
            text = self._decoder.decode(block, self.has_ended)
        except UnicodeError as error:
            place = self._place(block, getattr(error, "start", 0))
            raise DataError(f"{place}: this is not {self._encoding} text. {_FIX}.") from None
        text = self._newlines.decode(text.replace("\0", "").replace("\ufeff", ""), self.has_ended)
        *whole, rest = text.split("\n")
        if whole:
            whole[0] = self._rest.getvalue() + whole[0]
            self._rest = io.StringIO()
        self._rest.write(rest)
        if self._rest.tell() > LONGEST_LINE:
            raise DataError(
                f"{self._place(b'', 0)}: this line is longer than the limit, {LONGEST_LINE:,} "
                "characters. Put each row on a line of its own."
            )
        self.ends_open = self.has_ended and bool(self._rest.tell())
        if self.ends_open:
            whole.append(self._rest.getvalue())
        self._ready.extend([line + "\n" for line in whole])

    def __iter__(self) -> Iterator[str]:
        ready = self._ready
        while True:
            while ready:
                self.count += 1
                yield ready.popleft()
            if self.has_ended:
                return
            self._take()

    def before(self, mark: str) -> Iterator[str]:
        """The lines up to the first that holds this text."""
        ready = self._ready
        while ready or not self.has_ended:
            if not ready:
                self._take()
            elif mark in ready[0]:
                return
            else:
                self.count += 1
                yield ready.popleft()

    def coming(self) -> list[str]:
        """Some of the next lines, without waiting for a stream."""
        while not (self.has_ended or self.is_stream) and len(self._ready) < _HEAD_LINES:
            self._take()
        return list(itertools.islice(self._ready, _HEAD_LINES))

    def skip(self, count: int) -> None:
        for _ in zip(range(count), self, strict=False):
            pass
        while not self.has_ended and len(self._ready) < _HEAD_LINES and not self._has_enough():
            self._take()
        self.head = self.coming()


def _codec_name(encoding: str) -> str:
    try:
        b"a".decode(encoding or "ascii", "ignore")  # refuses the codecs that are not for text
    except (LookupError, ValueError):
        raise DataError(f"there is no encoding {encoding!r}. Try latin-1.") from None
    return encoding and codecs.lookup(encoding).name
