"""The rules that keep the package, and its docs, in shape."""

import ast
import configparser
import re
from pathlib import Path

import pytest
from helpers import ROOT, python, run

SHARED = {
    "decoding",
    "errors",
    "extras",
    "feed",
    "files",
    "inputs",
    "machine",
    "mapping",
    "names",
    "npz",
    "plugins",
    "ragged",
    "ranks",
    "spec",
    "writing",
}
MAY_IMPORT = {
    "configs": set(),
    "proto": set(),
    "kernels": set(),
    "layers": {"proto", "kernels.interface"},
    "graph": {"layers", "proto", "kernels.interface"},
    "data": {"proto"},
    "scaffold": {"configs", "data", "proto"},
    "interop": {"data", "graph", "layers", "proto", "kernels"},
    "trainer": {"configs", "data", "graph", "interop", "kernels", "layers", "proto"},
    "console": {
        "data",
        "graph",
        "interop",
        "kernels",
        "layers",
        "loading",
        "proto",
        "scaffold",
        "trainer",
    },
    "report": {"console", "data", "graph", "kernels", "layers", "proto", "trainer"},
} | {name: set() for name in SHARED}


def imports(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def sources(part):
    return [ROOT / f"{part}.py"] if part in SHARED else sorted((ROOT / part).rglob("*.py"))


@pytest.mark.parametrize("part", sorted(MAY_IMPORT))
def test_imports_point_downwards(part):
    allowed = tuple(
        f"oarlock.{name}." for name in {"__version__", part, *SHARED, *MAY_IMPORT[part]}
    )
    assert sources(part)
    for file in sources(part):
        for name in imports(file):
            assert not name.startswith("oarlock.") or f"{name}.".startswith(allowed), (file, name)
            assert not name.startswith("numba") or file.parent.name == "native", (file, name)


def test_every_package_is_installed_and_has_a_rule():
    settings = configparser.ConfigParser()
    settings.read(ROOT / "setup.cfg")
    parts = [file.parent for file in ROOT.glob("*/__init__.py")]
    folders = [file.parent for part in parts for file in part.rglob("__init__.py")]
    found = {".".join(("oarlock", *folder.relative_to(ROOT).parts)) for folder in folders}
    assert set(settings["options"]["packages"].split()) == found | {"oarlock"}
    assert {part.name for part in parts} <= set(MAY_IMPORT)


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
