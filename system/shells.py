"""What differs between the shells that users type into: sh, cmd.exe and PowerShell."""

from __future__ import annotations

import glob
import os
import re
import shlex
import subprocess
from collections.abc import Iterable
from pathlib import Path, PurePath

from oarlock.system import windows

_PLAIN = re.compile(r"[\w./:+=-]+")
_ACTS_WITHIN_QUOTES = re.compile(r'["$`\\!]')


def quoted(word: str | PurePath) -> str:
    """A word for a command that the user may paste. All the shells know / and double quotes."""
    text = word.as_posix() if isinstance(word, PurePath) else word
    if _PLAIN.fullmatch(text):
        return text
    if not _ACTS_WITHIN_QUOTES.search(text):
        return f'"{text}"'
    return subprocess.list2cmdline([text]) if windows.IS_WINDOWS else shlex.quote(text)


def expanded(paths: Iterable[Path]) -> list[Path]:
    """The paths, with what each pattern fits in its place. Windows' shells leave that to us."""
    found = []
    for path in paths:
        matches = [] if os.path.lexists(path) else sorted(glob.glob(str(path)))  # noqa: PTH207
        found += [Path(each) for each in matches] or [path]
    return found
