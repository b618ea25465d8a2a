"""The examples in the docs run, and the generated pages are current."""

import re
from pathlib import Path

import pytest
from helpers import ROOT, python, run


def test_the_config_reference_is_current():
    written = python(ROOT / "tools" / "config_reference.py").out
    assert written == (ROOT / "docs" / "config-reference.md").read_text(), "run `make generate`"


def test_links_in_the_docs_lead_somewhere():
    links = [
        page.parent / target
        for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


def blocks_of(page, kind):
    return re.findall(f"```{kind}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(("page", "count"), [("docs/python.md", 5), ("docs/editing.md", 1)])
def test_the_python_examples_run(page, count):
    blocks = blocks_of(page, "python")
    assert len(blocks) == count
    exec("".join(blocks), {})


def test_the_custom_layer_in_the_docs_passes_the_gradient_check():
    for name, kind in (("swish.py", "python"), ("net.yaml", "yaml")):
        Path(name).write_text(*blocks_of("docs/custom-layers.md", kind))
    (command,) = blocks_of("docs/custom-layers.md", "sh")
    assert "The gradient check passed" in python("-m", *command.split()).out


def test_the_readme_s_config_gives_the_readme_s_error():
    readme = (ROOT / "README.md").read_text()
    config, error = (
        re.search(f"```{kind}\n(.*?)```", readme, re.DOTALL)[1] for kind in ("yaml", "text")
    )
    Path("net.yaml").write_text(config.replace("filter_size: 3", "filter_size: 31"))
    assert run("summary", "net.yaml").err == error


@pytest.mark.parametrize("name", ["sequences.md", "images.md"])
def test_the_models_in_the_docs_pass_the_gradient_check(name):
    models = [block for block in blocks_of(f"docs/{name}", "yaml") if "layers:" in block]
    assert len(models) == 2
    for model in models:
        Path("net.yaml").write_text(model)
        assert run("checkgrad", "net.yaml").status == 0


def test_the_block_in_the_docs_gives_the_docs_error():
    page = (ROOT / "docs" / "configs.md").read_text().partition("## Blocks")[2]
    config, error = (
        re.search(f"```{kind}\n(.*?)```", page, re.DOTALL)[1] for kind in ("yaml", "text")
    )
    Path("net.yaml").write_text(config.replace("relu", "rellu"))
    assert run("summary", "net.yaml").err == error
