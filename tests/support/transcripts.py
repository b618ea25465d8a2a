"""Runs the commands that the docs show, and holds them to the output that is shown.

Rounding differs between machines, and training magnifies it. So all that `init` prints must match,
but of the other commands only the words, and the final score within a tolerance.
"""

import os
import re
import shlex

import pytest
from helpers import run

TOLERANCES = {
    "accuracy": 7,
    "mase": 0.06,
    "exact_match": 7,
}  # one test image is 1.3 points of accuracy
NUMBER = r"\d[\d.]*(?:e-\d+)?"
SCORE = re.compile(rf"^(?:Test: .*)?(accuracy|mase|exact_match) +({NUMBER})", re.MULTILINE)


def blocks(text):
    """The language and the content of each fenced block of some Markdown."""
    return re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL)


def pattern_of(shown, is_exact):
    """A regular expression for some output, in which `...` stands for any text."""
    pattern = re.escape(" ".join(shown.split()))
    pattern = re.sub(r"(\\ )?\\\.\\\.\\\.(\\ )?", ".*", pattern)
    if is_exact:
        return pattern
    return re.sub(r"\d(\d|\\\.(?=\d))*(e\\-\d+)?", lambda _: NUMBER, pattern)


def check_command(command, shown):
    """Runs one command, and returns how many of its scores were checked."""
    program, *arguments = shlex.split(command)
    assert program == "oarlock"
    result = run(*arguments)
    assert result.status == 0, result.err
    printed = re.sub(r"Compiling kernels .*\n", "", result.err) + result.out
    printed = re.sub(rf"(?<=\w){re.escape(os.sep)}(?=\w)", "/", printed)  # as the docs write paths
    if arguments[0] == "generate" and len(result.out.strip()) > 20:  # its words follow the rounding
        return 0
    pattern = pattern_of(shown, is_exact=arguments[0] == "init")
    assert re.fullmatch(pattern, " ".join(printed.split())), f"{command} printed:\n{printed}"

    scores = dict(SCORE.findall(printed))
    promised = SCORE.findall(shown)
    for metric, value in promised:
        wanted = pytest.approx(float(value), abs=TOLERANCES[metric])
        assert float(scores[metric]) == wanted, command
    return len(promised)


def check_transcript(text):
    """Runs each `$ command` of a console block, and returns how many scores were checked."""
    commands = re.findall(r"^\$ (.*)\n([^$]*)", text, re.MULTILINE)
    return sum(check_command(command, shown) for command, shown in commands)
