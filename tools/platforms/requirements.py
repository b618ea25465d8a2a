"""The requirements that setup.cfg states."""

import configparser
import re

from environments import ROOT

_settings = configparser.ConfigParser()
_settings.read(ROOT / "setup.cfg")


def _lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line]


CORE = _lines(_settings["options"]["install_requires"])
EXTRAS = {name: _lines(text) for name, text in _settings["options.extras_require"].items()}
OLDEST_PYTHON = _settings["options"]["python_requires"].removeprefix(">=")
NEWEST_PYTHON_FOR_CUDA = "3.14"  # the last with wheels of a NumPy that numba-cuda works with


def floors(requirements: list[str]) -> list[str]:
    """The requirements, with each `>=` made `==`. Their markers stay as they are."""
    return [re.sub(r"^([^;>]*)>=", r"\1==", each) for each in requirements]
