import shutil
import sys
from pathlib import Path

import pytest
import tiny_models
from helpers import predicted, run
from local_hub import refusal


@pytest.fixture
def lines(hub):
    hub.serve("acme/tiny", tiny_models.make("sentences"))
    Path("lines.txt").write_text("the cat\n")
    return "lines.txt"


def test_a_model_is_downloaded_once_and_then_needs_no_network(hub, lines):
    first = predicted("hf:acme/tiny", lines)
    assert first == predicted("tiny-sentences", lines)
    assert "1_Pooling/config.json" in hub.asked
    hub.asked.clear()
    for name in ("hf:acme/tiny", f"hf:acme/tiny@{hub.commit}"):
        assert predicted(name, lines) == first
    assert hub.asked == []


def test_a_cache_that_another_program_filled_does_with_no_network(hub, lines):
    shutil.copytree("tiny-sentences", f"hub-cache/acme/tiny/{hub.commit}")
    hub.fault = refusal("LocalEntryNotFoundError", 0)
    result = run("predict", "hf:acme/tiny", lines)
    assert result.out == run("predict", "tiny-sentences", lines).out
    assert "the hub is out of reach" in result.err


def test_a_download_that_was_cut_off_is_never_taken_for_the_whole_model(hub, lines):
    hub.hf_hub_download("acme/tiny", "config.json", "main")
    hub.fault = refusal("LocalEntryNotFoundError", 0)
    assert "its modules.json is not in the cache" in run("predict", "hf:acme/tiny", lines).err


def test_the_weights_of_an_unknown_architecture_are_not_downloaded(hub, lines):
    hub.serve("acme/other", tiny_models.make("bert", model_type="mpnet"))
    assert "does not know its architecture" in run("predict", "hf:acme/other", lines).err
    assert hub.asked == ["config.json"]


@pytest.mark.parametrize(
    ("name", "fault", "message"),
    [
        ("hf:acme/tiny", refusal("GatedRepoError", 401), "as it does to a gated model"),
        ("hf:acme/tiny", refusal("LocalEntryNotFoundError", 0), "cannot reach Hugging Face"),
        ("hf:acme/tiny", OSError(28, "No space left on device"), "Set HF_HOME to a folder"),
        ("hf:acme/absent", None, "Hugging Face has no such model"),
        ("hf:acme/tiny@v9", None, "it has no revision v9"),
        ("hf:tiny", None, "name a model as in hf:"),
    ],
)
def test_a_failed_download_says_why(hub, lines, name, fault, message):
    hub.fault = fault
    result = run("predict", name, lines)
    assert result.status == 2 and message in result.err, result.err


def test_a_missing_library_names_the_extra(lines, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    assert 'pip install "oarlock[hub]"' in run("predict", "tiny-sentences", lines).err
