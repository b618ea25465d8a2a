"""The checks of data.forecast."""

from __future__ import annotations

from oarlock.data.encoders.numbers import CALENDAR_PARTS, DAY
from oarlock.data.forecast.clock import WEEKDAYS, Step
from oarlock.data.forecast.layout import AHEAD, LAYERS, PAST
from oarlock.errors import out_of_range, suggest
from oarlock.proto import DataConfig
from oarlock.proto.config import Config
from oarlock.proto.trainer_config_pb2 import ForecastConfig

MOST_STEPS = 10_000  # of a window or a horizon
_ROW_TYPES = ("number", "category", "labels", "date")

Fault = tuple[str, str]  # a field, and what is wrong with it


def _fault_of_sizes(forecast: ForecastConfig) -> Fault | None:
    window = forecast.window
    limits = {"horizon": (1, MOST_STEPS), "window": (1, MOST_STEPS), "season": (1, window)}
    for key, (least, most) in (limits | {"past_window": (0, window)}).items():
        if not least <= (value := getattr(forecast, key)) <= most:
            return key, f"{key} is {value:,}. Give a number of steps from {least} to {most:,}."
    return None


def _fault_of_times(data: DataConfig) -> Fault | None:
    forecast = data.forecast
    if (step := Step.parse(forecast.step)) is None:
        return "step", f"step is {forecast.step!r}. Give one such as 15 minutes, day, month or 1."
    if step.unit != "row" and not data.time_column:
        return "step", "a step other than row needs a data.time_column. Add one."
    for key, choices in (("calendar", CALENDAR_PARTS), ("weekdays", WEEKDAYS)):
        for value in getattr(forecast, key):
            if value not in choices:
                return key, f"{key} has {value!r}. {suggest(value, choices)}"
    if problem := out_of_range("an hour", max(forecast.hours, default=0), 0, 24):
        return "hours", problem
    if forecast.calendar and not step.is_of_dates:
        return "calendar", "calendar needs a step of dates, such as day. Remove it."
    divides_a_day = step.unit == "seconds" and step.size >= 1 and not DAY % step.size
    for key in ("weekdays", "hours"):
        if getattr(forecast, key) and not divides_a_day:
            return key, f"{key} needs a step that a day is a whole number of. Remove it."
    return None


def check_forecast(config: Config) -> None:
    """Refuses a data.forecast that is faulty, or that its columns do not suit."""
    data = config.message.data
    if fault := _fault_of_sizes(data.forecast) or _fault_of_times(data):
        raise config.source.error(("data", "forecast", fault[0]), fault[1])
    if data.split not in ("", "time"):
        raise config.source.error(("data", "split"), "a forecast is split by time. Remove split.")
    if [each.type for each in data.columns if each.layer not in LAYERS] != ["number"]:
        problem = (
            f"a forecast has one entry of the type number for its target, and any others are for "
            f"the layers {AHEAD} and {PAST}."
        )
        raise config.source.error(("data", "columns"), problem)
    for index, entry in enumerate(data.columns):
        if entry.layer in LAYERS and (
            entry.layer not in (AHEAD, PAST) or entry.type not in _ROW_TYPES
        ):
            problem = (
                f"in a forecast, numbers, categories, labels and dates go to {AHEAD} or {PAST}."
            )
            raise config.source.error(("data", "columns", index), problem)
