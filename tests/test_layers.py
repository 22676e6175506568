"""Imports go down the map in the build notes, and never in a circle."""

import ast
import graphlib
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def name_of(path):
    return ".".join(path.relative_to(ROOT / "uvmt_jax").with_suffix("").parts)


def imports():
    """For each module, those of the package that it imports, also inside functions."""
    paths = {name_of(p): p for p in (ROOT / "uvmt_jax").rglob("*.py") if p.stem != "__init__"}

    def named_in(path):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("uvmt_jax."):
                module = node.module.removeprefix("uvmt_jax.")
                yield from (module, *(f"{module}.{alias.name}" for alias in node.names))

    return {name: paths.keys() & named_in(path) for name, path in paths.items()}


def test_no_module_imports_one_above_it():
    table = (ROOT / "BUILD_NOTES.md").read_text("utf-8").split("\n## ")[1]
    rows = [re.findall(r"`(\w+)", cell) for cell in re.findall(r"^\| (`.*?) \|", table, re.M)]
    depth = {part: number for number, row in enumerate(rows) for part in row}
    edges = [(name, other) for name, others in imports().items() for other in others]
    assert len(edges) > 300
    assert [(a, b) for a, b in edges if depth[a.split(".")[0]] > depth[b.split(".")[0]]] == []


def test_there_is_no_circle():
    found = imports()
    assert set(graphlib.TopologicalSorter(found).static_order()) == found.keys()
