"""Turning bytes into text, for data and configs alike."""

from __future__ import annotations

import math
import re

from oarlock.errors import Error

WESTERN = "cp1252"  # Latin-1, as Windows extends it
_WITH_MARK = ["utf_16", "utf_32"]
_NARROW = [*_WITH_MARK, "utf_8", WESTERN]
_WIDE = [*_WITH_MARK, "utf_16_le", "utf_16_be"]
# Tables of French or Finnish names score up to about this, and Russian or Chinese read so, more.
_MOST_CHAOS = 0.75

_UNPACK = "Unpack it, or compress it with gzip."
_AS_TABLE = "Save the table in it as CSV or Parquet."
_NOT_READ = "Oarlock does not read that."
_KINDS = {
    rb"BZh\d(1AY&SY|\x17rE8P)": f"compressed with bzip2. {_UNPACK}",
    rb"\xfd7zXZ\0": f"compressed with xz. {_UNPACK}",
    rb"\x28\xb5\x2f\xfd": f"compressed with Zstandard. {_UNPACK}",
    rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\0 ][ 0]": "an archive. Unpack it.",
    rb"SQLite format 3\0": f"an SQLite database. {_AS_TABLE}",
    rb"\x89HDF\r\n": f"an HDF5 file. {_AS_TABLE}",
    rb"ARROW1\0|FEA1\0": f"a Feather or Arrow file. {_AS_TABLE}",
    rb"\x80[\x02-\x05]|\([dl]p0\n|ccopy_reg\n": f"a Python pickle. {_AS_TABLE}",
    rb"%PDF-\d": "a PDF document. Save what it holds as CSV or plain text.",
    rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF(?s:.{4})WEBP|"
    rb"P[1-6]\n(#.*\n)*\d+ \d+\s": "an image. End its name as its format does, as in .png.",
    rb"RIFF(?s:.{4})(WAVE|AVI )|ID3[\x02-\x04]|fLaC\0|OggS\0|\0\0\0(?s:.)ftyp|\x1a\x45\xdf\xa3": (
        f"sound or video. {_NOT_READ}"
    ),
}
# Not 1 to 3 and 28 to 31, which Hive and others put between cells; nor a terminal's escape.
_CONTROL = re.compile("[\0\x04-\x07\x0e-\x19]")
_CHECKED = 1024  # characters at the start
_MOST_CONTROLS = 0.02


def encoding_of(sample: bytes) -> str:
    """UTF-8, UTF-16, UTF-32 or WESTERN; empty if it is none. The sample ends with a character."""
    import charset_normalizer

    matches = charset_normalizer.from_bytes(
        sample,
        cp_isolation=_WIDE if b"\0" in sample[:2] else _NARROW,
        threshold=math.inf,  # UTF-8 is UTF-8, however odd the text in it
        preemptive_behaviour=False,
    )
    # Nearly any bytes can be read as WESTERN, so it ranks last, and must look like a language.
    ranked = sorted(matches, key=lambda match: match.encoding == WESTERN)
    fitting = (each for each in ranked if each.encoding != WESTERN or each.chaos <= _MOST_CHAOS)
    return next((each.encoding for each in fitting), "")


def require_text(start: bytes, encoding: str, name: str, error: type[Error]) -> None:
    """Raises `error` unless a file that starts so is text. The encoding may be empty."""
    for pattern, kind in _KINDS.items():
        if re.match(pattern, start):
            raise error(f"{name}: this is not text, but {kind}")
    text = start[: 4 * _CHECKED].decode(encoding or "latin-1", "replace")[:_CHECKED]
    text = text.rstrip("\0") or text  # some programs pad a file
    if len(_CONTROL.findall(text)) > max(2, _MOST_CONTROLS * len(text)):
        raise error(f"{name}: this is not text, nor of another format that Oarlock reads.")
