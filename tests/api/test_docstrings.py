"""The public names explain themselves, with examples that run."""

import doctest
import inspect

import pytest

import oarlock
from oarlock import nn
from oarlock.layers import registry

NAMES = {
    oarlock: "load save register_layer Network Parameter Sublayer EditableGraph EditableNode"
    " Trainer Predictor fit OarlockClassifier OarlockRegressor",
    nn: "build create_parameter Layer Sequential Value",
}
PUBLIC = {name: getattr(home, name) for home, names in NAMES.items() for name in names.split()}


@pytest.mark.parametrize("name", PUBLIC)
def test_the_examples_run(name, monkeypatch):
    monkeypatch.setattr(registry, "_CUSTOM", {})
    assert ">>>" in PUBLIC[name].__doc__
    for example in doctest.DocTestFinder().find(PUBLIC[name], globs={}):
        assert doctest.DocTestRunner(verbose=False).run(example).failed == 0


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_method_has_a_docstring_that_lists_its_parameters(name):
    public = PUBLIC[name]
    members = [each for key, each in vars(public).items() if not key.startswith("_")]
    for member in members if inspect.isclass(public) else [public]:
        assert member.__doc__, member
        if inspect.isfunction(member):
            arguments = inspect.signature(member).parameters.keys() - {"self"}
            listed = member.__doc__.partition("Parameters\n")[2]
            assert [each for each in arguments if each not in listed] == [], member
