"""The examples in the docs run, and the generated pages are current."""

import functools
import re
from pathlib import Path

import pytest
import yaml
from helpers import ROOT, python, run
from transcripts import check_transcript

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]


@pytest.mark.parametrize(
    ("tool", "page"),
    [("config_reference.py", "config-reference.md"), ("layer_reference.py", "layers.md")],
)
def test_a_generated_page_is_current(tool, page):
    written = python(ROOT / "tools" / tool).out
    assert written == (ROOT / "docs" / page).read_text("utf-8"), "run `make generate`"


@functools.cache
def anchors_of(page):
    """The anchors that GitHub gives the headings of a page."""
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_in_the_docs_lead_somewhere():
    links = [
        (page.parent / path if path else page, anchor)
        for page in PAGES
        for path, anchor in re.findall(r"\]\(([^)#: ]*)#?([^): ]*)\)", page.read_text("utf-8"))
    ]
    assert links
    assert [path for path, _ in links if not path.exists()] == []
    lost = [(path, anchor) for path, anchor in links if anchor and anchor not in anchors_of(path)]
    assert lost == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"\(docs/([\w-]+\.md)\)", (ROOT / "README.md").read_text("utf-8"))
    assert set(listed) == {page.name for page in (ROOT / "docs").glob("*.md")}


@functools.cache
def words_in_the_code():
    folders = [file.parent for file in ROOT.glob("*/__init__.py")] + [ROOT / "tests"]
    files = [file for folder in folders for file in folder.rglob("*.py")]
    return {word for file in files for word in re.findall(r"\w+", file.read_text("utf-8"))}


@pytest.mark.parametrize("page", ["docs/architecture.md", "docs/kernels.md", "CONTRIBUTING.md"])
def test_the_paths_and_names_that_a_page_mentions_exist(page):
    parts = (ROOT / page).read_text("utf-8").split("```")
    mentions = set(re.findall(r"`([\w./-]+)`", "".join(parts[::2])))
    paths = {each for each in mentions if "/" in each or each.endswith((".py", ".pyi"))}
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []

    names = set(re.findall(r"\w+", " ".join(mentions - paths)))
    in_examples = set(re.findall(r"def (\w+)", "".join(parts[1::2])))
    assert names - in_examples - words_in_the_code() == set()


def blocks_of(page, kind):
    return re.findall(f"```{kind}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    ("page", "count"), [("docs/python.md", 5), ("docs/editing.md", 1), ("docs/predictor.md", 4)]
)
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
    readme = (ROOT / "README.md").read_text("utf-8")
    config, error = (
        re.search(f"```{kind}\n(.*?)```", readme, re.DOTALL)[1] for kind in ("yaml", "text")
    )
    Path("net.yaml").write_text(config.replace("filter_size: 3", "filter_size: 31"))
    assert run("summary", "net.yaml").err == error


@pytest.mark.parametrize("name", ["sequences.md", "images.md", "groups.md"])
def test_the_models_in_the_docs_pass_the_gradient_check(name):
    models = [block for block in blocks_of(f"docs/{name}", "yaml") if "layers:" in block]
    assert len(models) == 2
    for model in models:
        Path("net.yaml").write_text(model)
        assert run("checkgrad", "net.yaml").status == 0


def test_the_transformers_in_the_docs_are_valid():
    models = blocks_of("docs/transformers.md", "yaml")
    assert len(models) == 3
    for model in models:
        Path("net.yaml").write_text(model)
        assert run("summary", "net.yaml").status == 0


def test_the_block_in_the_docs_gives_the_docs_error():
    page = (ROOT / "docs" / "configs.md").read_text("utf-8").partition("## Blocks")[2]
    config, error = (
        re.search(f"```{kind}\n(.*?)```", page, re.DOTALL)[1] for kind in ("yaml", "text")
    )
    Path("net.yaml").write_text(config.replace("relu", "rellu"))
    assert run("summary", "net.yaml").err == error


def test_the_readme_s_run_prints_what_it_shows():
    assert check_transcript(*blocks_of("README.md", "console")) == 1


def test_the_whole_config_in_the_docs_is_the_bundled_one():
    bundled = (ROOT / "configs" / "penguins.yaml").read_text("utf-8")
    assert yaml.safe_load(blocks_of("docs/configs.md", "yaml")[0]) == yaml.safe_load(bundled)


def test_the_docs_show_the_error_for_a_number_with_two_readings():
    Path("sales.csv").write_text("Umsatz;y\n" + "957;a\n" * 19 + "1.007;b\n")
    assert [run("init", "sales.csv").err] == blocks_of("docs/formats.md", "text")


def test_the_untidy_file_in_the_docs_is_read_as_they_say():
    Path("sales.csv").write_text(*blocks_of("docs/formats.md", "csv"), encoding="utf-8")
    result = run("init", "sales.csv", "--task=regression", "-o", "net.yaml")
    assert result.err.count("warning:") == 2
    assert result.out.startswith("3 rows.")
    assert "2024-01-31 to 2024-02-02" in result.out
    assert "987 to 1234.5" in result.out
