"""A series in each row, and the forecast of one that runs down the rows."""

from __future__ import annotations

from typing import Any

from oarlock.scaffold.column_types import Guess
from oarlock.scaffold.draft import SIZED, Draft
from oarlock.scaffold.recipes.heads import add_cost
from oarlock.scaffold.survey import Survey


def add_series(draft: Draft, guess: Guess) -> list[str]:
    """Convolutions over time. It returns their mean and their peak."""
    draft.data(guess)
    for length, name in ((7, ""), (5, ""), (3, f"{guess.name} steps")):
        draft.layer("sequence_conv", size=64, context_length=length, bias=False)
        last = draft.layer("batch_norm", name, active_type="relu")
    mean = draft.layer("average", f"{guess.name} mean")
    return [mean, draft.layer("max", f"{guess.name} peak", inputs=[last])]


def add_forecaster(draft: Draft, survey: Survey, known: list[str]) -> None:
    """A network that predicts the change from the latest row, and starts at no change.

    `known` are the vectors of what is known of the row that is forecast.
    """
    names = [each.name for each in survey.targets]
    window: dict[str, Any] = survey.window
    if others := [each.name for each in survey.inputs if each.type == "window"]:
        known.append(draft.layer("data", "others", "the earlier rows of the other columns"))
        draft.column(known[-1], "window", others, **window)
    history = draft.layer("data", "history", "the earlier rows, oldest first")
    draft.column(history, "window", names, **window)
    steps = draft.layer("reshape", "steps", shape=[-1, len(names)])
    latest = draft.layer("slice", "latest", start=-1)
    why = "so that the level does not matter"
    known.append(draft.layer("elementwise_sub", "changes", why, inputs=[steps, latest]))
    hidden = draft.layer("fc", "hidden", inputs=known, size=32, active_type="relu", drop_rate=0.2)
    change = draft.layer("fc", "change", SIZED, inputs=[hidden, *known, history], bias=False)
    draft.parameter(f"_{change}.*", initial_std=0)
    target = Guess(names[0], "number", settings={"column": names})
    out = draft.layer("addto", "out", inputs=[change, latest])
    add_cost(draft, survey, "square_error", out, target)
