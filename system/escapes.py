"""Text that is safe to show in a terminal, as it has no control characters."""

from __future__ import annotations

import re

# C0 and C1 but for tabs and line ends, the Unicode line breaks, and what overrides the direction.
_CONTROL = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]|\r(?!\n)",
)


def _spelled_out(found: re.Match[str]) -> str:
    return ascii(found[0])[1:-1]


def visible(text: str) -> str:
    """The text with each control character written as its escape, such as \\x1b."""
    return _CONTROL.sub(_spelled_out, text)


def one_line(text: str) -> str:
    """The text as `visible` gives it, with tabs and line ends escaped too."""
    return text if text.isprintable() else re.sub(r"[\t\r\n]", _spelled_out, visible(text))
