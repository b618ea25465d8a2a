"""Times a warm Predictor on one row of a table, in each form that a row can have."""

import argparse
from collections.abc import Iterator

import page
import pandas as pd
from measuring import HERE, median_ms, ms_text

import oarlock

PENGUINS = HERE.parent / "configs" / "penguins" / "penguins.csv"
ROUNDS = 5


def wide(frame: pd.DataFrame) -> pd.DataFrame:
    """The table with 30 more columns of numbers."""
    mass = frame["body_mass_g"]
    return frame.assign(
        **{f"more_{n}": mass.sample(frac=1, random_state=n).values for n in range(30)}
    )


def rows() -> Iterator[list[str]]:
    yield ["Inputs", "A list of one dict, ms", "A pandas row, ms", "1,000 pandas rows, ms"]
    penguins = pd.read_csv(PENGUINS).dropna()
    for frame in (penguins, wide(penguins)):
        predictor = oarlock.fit(frame, target="species", verbose=False)
        inputs = frame.drop(columns="species")
        forms = inputs[:1].to_dict("records"), inputs[:1], inputs.sample(1000, replace=True)
        times = [
            [median_ms(lambda p=predictor, r=form: p.predict(r), 0.3) for _ in range(ROUNDS)]
            for form in forms
        ]
        yield [f"{inputs.shape[1]}", *map(ms_text, times)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    options = parser.parse_args()
    table = page.printed_table(rows())
    if options.write:
        page.write({"one row": table})
