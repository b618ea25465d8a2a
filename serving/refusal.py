"""The answer to a request that cannot be served."""

from __future__ import annotations

from http import HTTPStatus
from typing import Any


class Refusal(Exception):
    """What is wrong, and where: `row` counts from 1, within the request's own list."""

    def __init__(
        self,
        message: str,
        status: int = HTTPStatus.UNPROCESSABLE_ENTITY,
        *,
        row: int | None = None,
        column: str | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.row = row
        self.column = column

    @classmethod
    def of_row(cls, table: str, row: int, column: str | None, problem: str) -> Refusal:
        """The refusal of a row of the body's list `table`, or of one cell."""
        place = f"row {row}" if table == "rows" else f"{table}, row {row}"
        if column is not None:
            place += f": column {column!r}"
        return cls(f"{place}: {problem}", row=row, column=column)

    def body(self) -> dict[str, Any]:
        fields = {"error": str(self), "row": self.row, "column": self.column}
        return {key: value for key, value in fields.items() if value is not None}


def too_large(problem: str, option: str) -> Refusal:
    """The refusal of a request that passes the limit which `option` sets."""
    return Refusal(f"{problem} (serve {option}).", HTTPStatus.REQUEST_ENTITY_TOO_LARGE)


def internal_error() -> Refusal:
    """Our own fault. Its details go to the log, since they can show the machine's paths."""
    return Refusal("the server failed, and its log says why.", HTTPStatus.INTERNAL_SERVER_ERROR)
