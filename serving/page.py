"""The page on which to try a model. It is the same for all: its form comes from /openapi.json."""

from __future__ import annotations

import base64
import hashlib
from importlib import resources

from starlette.responses import HTMLResponse


def _text_of(name: str) -> str:
    return resources.files("oarlock.serving").joinpath(name).read_text("utf-8")


def _allowance(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def page_response() -> HTMLResponse:
    """The page, with a policy that lets it run its own script and style, and no other."""
    style = _text_of("page.css")
    script = _text_of("page.js")
    html = _text_of("page.html").format(style=style, script=script)
    policy = (
        f"default-src 'none'; style-src {_allowance(style)}; script-src {_allowance(script)}; "
        "connect-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'"
    )
    return HTMLResponse(html, headers={"Content-Security-Policy": policy})
