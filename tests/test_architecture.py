"""The folders are the architecture: each imports only those before it."""

import ast
import configparser
import graphlib
from collections import defaultdict

from helpers import ROOT

ORDER = [
    *("errors", "system", "values", "configs", "proto", "kernels", "layers", "graph", "runtime"),
    *("data", "interop", "model", "trainer", "scaffold", "report", "api", "serving"),
    *("commands", "nn", "cli", "__init__", "__main__"),
]
PACKAGES = [file.parent for file in ROOT.glob("*/__init__.py")]
FILES = sorted([*ROOT.glob("*.py"), *(file for each in PACKAGES for file in each.rglob("*.py"))])


def module_of(file):
    parts = file.relative_to(ROOT).with_suffix("").parts
    return ".".join(("oarlock", *parts)).removesuffix(".__init__")


MODULES = {module_of(file): file for file in FILES}


def imports(file):
    """All that it imports, also within functions and for type checking."""
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file}: write the import in full"
            for alias in node.names:
                whole = f"{node.module}.{alias.name}"
                yield whole if whole in MODULES else node.module


IMPORTS = {name: set(imports(file)) for name, file in MODULES.items()}


def rank(module):
    return ORDER.index(MODULES[module].relative_to(ROOT).parts[0].removesuffix(".py"))


def test_the_root_holds_the_layout_and_nothing_else():
    assert {each.stem for each in (*PACKAGES, *ROOT.glob("*.py"))} == set(ORDER)


def test_every_module_imports_only_what_comes_before_it():
    edges = [(name, used) for name, own in IMPORTS.items() for used in own & MODULES.keys()]
    assert len(edges) > len(MODULES)
    assert [(name, used) for name, used in edges if rank(used) > rank(name)] == []


def test_no_modules_import_each_other_in_a_circle():
    within = {name: own & MODULES.keys() - {name} for name, own in IMPORTS.items()}
    assert len(list(graphlib.TopologicalSorter(within).static_order())) == len(MODULES)


def test_only_native_kernels_import_numba():
    users = [name for name, own in IMPORTS.items() if any(n.startswith("numba") for n in own)]
    assert users
    assert [name for name in users if ".native" not in name] == []


def test_every_package_is_installed_and_says_what_belongs_in_it():
    settings = configparser.ConfigParser()
    settings.read(ROOT / "setup.cfg")
    found = {name: file for name, file in MODULES.items() if file.name == "__init__.py"}
    assert set(settings["options"]["packages"].split()) == set(found)
    assert all(ast.get_docstring(ast.parse(file.read_text("utf-8"))) for file in found.values())


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for name, file in MODULES.items():
        for node in ast.parse(file.read_text("utf-8")).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(name)
    # Users know nn.Layer, a layer to call, by that name.
    homes["Layer"].remove("oarlock.api.builder.values")
    assert {name: own for name, own in homes.items() if len(own) > 1} == {}
