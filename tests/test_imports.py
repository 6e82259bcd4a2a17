"""Imports run one way, as the diagram in docs/architecture.md has it."""

import ast
import graphlib
import itertools
from collections import defaultdict
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FILES = {"__init__": "dynucb", "__main__": "cli"}


def dotted(file: Path) -> str:
    return ".".join(file.relative_to(ROOT).with_suffix("").parts)


#: Each module's text. A package is named with its `__init__`.
SOURCES = {dotted(file): file.read_text() for file in (ROOT / "dynucb").rglob("*.py")} | {
    f"dynucb.{dotted(file)}": file.read_text() for file in (ROOT / "kernels").rglob("*.py")
}


def layer(module: str) -> str:
    _, name, *inner = module.split(".")
    return name if inner else FILES.get(name, name.lstrip("_"))


def layers_below() -> dict[str, set[str]]:
    arrows, below = defaultdict(set), {}
    for line in (ROOT / "docs" / "architecture.md").read_text().splitlines():
        if line.startswith("    ") and "→" in line:
            for upper, lower in itertools.pairwise(line.strip().split(" → ")):
                for name in upper.split(", "):
                    arrows[name].update(lower.split(", "))
    for name in graphlib.TopologicalSorter(arrows).static_order():
        below[name] = {name}.union(*(below[lower] for lower in arrows.get(name, ())))
    return below


def imports(module: str, sources: dict[str, str]) -> set[str]:
    """Those of our modules that `module` imports anywhere, even in a function or only for types."""
    names = []
    for node in ast.walk(ast.parse(sources[module])):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            names += [f"{start}.{alias.name}" for alias in node.names]
    found = set()
    for name in names:
        parent = name.rpartition(".")[0]
        choices = name, f"{name}.__init__", parent, f"{parent}.__init__"
        found.update([choice for choice in choices if choice in sources][:1])
    return found - {module}


def faults(sources: dict[str, str]) -> list[str]:
    below, graph = layers_below(), {module: imports(module, sources) for module in sources}
    found = [f"{module} is in no layer" for module in graph if layer(module) not in below]
    found += [
        f"{module} imports {other}, but {layer(module)} is not above {layer(other)}"
        for module, others in graph.items()
        for other in sorted(others)
        if layer(other) not in below.get(layer(module), ())
    ]
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        found.append(f"a cycle: {' imports '.join(reversed(error.args[1]))}")
    return found


def test_imports_follow_the_diagram():
    assert faults(SOURCES) == []


def test_the_diagram_has_no_layer_or_file_that_is_gone():
    assert set(layers_below()) == set(map(layer, SOURCES))
    assert {f"dynucb.{name}" for name in FILES} <= SOURCES.keys()


@pytest.mark.parametrize(
    ("planted", "fault"),
    [
        (
            {"kernels.new": "from dynucb.validation._ids import as_id"},
            "kernels is not above validation",
        ),
        ({"policies.new": "def f():\n import dynucb.cli"}, "policies is not above cli"),
        ({"logs.new": "from ..evaluation import _evaluate"}, "logs is not above evaluation"),
        ({"compat.new": "from dynucb import LinUCB"}, "compat is not above dynucb"),
        ({"datasets.new": "from dynucb import _loading"}, "datasets is not above loading"),
        ({"_moved": "if TYPE_CHECKING:\n from .plot import sweep"}, "moved is not above plot"),
        ({"logs.a": "from . import b", "logs.b": "import dynucb.logs.a"}, "a cycle"),
        ({"new.__init__": ""}, "is in no layer"),
    ],
)
def test_a_planted_fault_is_found(planted, fault):
    sources = dict.fromkeys(SOURCES, "") | {f"dynucb.{m}": text for m, text in planted.items()}
    (found,) = faults(sources)
    assert fault in found
