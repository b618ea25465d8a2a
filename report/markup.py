"""HTML in which any text is escaped unless it is marked as HTML already."""

from __future__ import annotations

import html
import unicodedata
from collections.abc import Iterable, Sequence


class Html(str):
    """Text that goes into the page as it is."""


def joined(parts: Iterable[object]) -> Html:
    return Html("".join(p if isinstance(p, Html) else _escaped(p) for p in parts))


def _is_space(character: str) -> bool:
    return character in "\t\n" or unicodedata.category(character) == "Zs"


def _escaped(value: object) -> str:
    text = "".join(
        c if c.isprintable() or _is_space(c) else "\ufffd" for c in str(value).replace("\r\n", "\n")
    )
    return html.escape(text)


def tag(name: str, /, *children: object, **attributes: object) -> Html:
    """In an attribute's name, _ stands for -, and is dropped at the end."""
    pairs = (
        f' {key.rstrip("_").replace("_", "-")}="{_escaped(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    end = "" if name in ("img", "meta") else f"{joined(children)}</{name}>"
    return Html(f"<{name}{''.join(pairs)}>{end}")


def table(header: Sequence[object], rows: Iterable[Sequence[object]], kind: str = "") -> Html:
    """A cell that is a td already stays as it is."""

    def cell(value: object) -> Html:
        return value if isinstance(value, Html) and value.startswith("<td") else tag("td", value)

    head = tag("tr", *(tag("th", each) for each in header))
    body = (tag("tr", *map(cell, row)) for row in rows)
    return tag("div", tag("table", head, *body, class_=kind or None), class_="scrolls")


def note(text: str) -> Html:
    return tag("p", text, class_="note")
