from pathlib import Path

import pytest
from helpers import CLASSIFIER, run

NO_DATA = CLASSIFIER.split("\ndata:")[0] + "\n"


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("softmax", "sigmoid", "net.yaml:6: layer 'out': after sigmoid, 'cost' raises the right"),
        ("[2, 6, 7]", "[28, 28, 4]", "net.yaml:3: layer 'x': its shape means 28 channels of 28x4"),
        ("label]}", "label]}\n    - {type: fc, size: 1, inputs: x}", "no cost depends on 'fc1'"),
        ("label]}", "label]}\noptimizer: {learning_method: adam, momentum: 0.9}", "no use of mom"),
    ],
)
def test_what_is_unlikely_to_be_meant_gets_one_warning(old, new, warning):
    Path("net.yaml").write_text(NO_DATA)
    assert run("summary", "net.yaml").err == ""
    Path("net.yaml").write_text(NO_DATA.replace(old, new))
    status, _, err = run("summary", "net.yaml")
    assert (status, err.count("warning: ")) == (0, 1)
    assert warning in err


def test_what_cannot_learn_is_refused():
    Path("net.yaml").write_text(NO_DATA.replace(", size: 3", ", size: 1"))
    assert "For two classes, set `size: 2`" in run("time", "net.yaml").err
    Path("net.yaml").write_text(
        "layers: [{type: data, size: 2}, {type: square_error, inputs: [data1, data1]}]"
    )
    assert "nothing to train" in run("time", "net.yaml").err
