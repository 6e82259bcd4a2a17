"""Imports run one way, as docs/architecture.md has it, and no package uses another's insides."""

import ast
import functools
import graphlib
import itertools
import re
from collections import defaultdict
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FILES = {"__init__": "dynucb", "__main__": "cli"}
OF_OTHER_LIBRARIES = {"_replace", "_asdict", "_fields", "_fields_"}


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


@functools.cache
def import_statements(source: str) -> list[ast.AST]:
    return [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Import | ast.ImportFrom)]


def imports(module: str, sources: dict[str, str]) -> set[str]:
    """Those of our modules that `module` imports anywhere, even in a function or only for types."""
    names = []
    for node in import_statements(sources[module]):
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


@functools.cache
def private_names(source: str) -> tuple[set[str], set[str]]:
    """The private attributes that a module defines, and those that it uses on other objects."""
    defined, used = set(), set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ClassDef):
            members = [getattr(line, "target", line) for line in node.body]
            defined |= {getattr(member, "name", getattr(member, "id", "")) for member in members}
        elif isinstance(node, ast.Attribute) and re.fullmatch(r"_[a-zA-Z]\w*(?<!__)", node.attr):
            is_own = ast.unparse(node.value) in ("self", "cls", "super()")
            (defined if is_own else used).add(node.attr)
    return defined, used


def trespasses(sources: dict[str, str]) -> list[str]:
    names, own, found = (
        {m: private_names(text) for m, text in sources.items()},
        defaultdict(set),
        [],
    )
    for module, (defined, _) in names.items():
        own[layer(module)] |= defined
    for module, source in sources.items():
        here = layer(module)
        foreign = set().union(*own.values()) - own[here] - OF_OTHER_LIBRARIES
        found += [f"{module} uses the private {name}" for name in names[module][1] & foreign]
        for other in imports(module, sources):
            there, is_inner = layer(other), other.count(".") > 1
            if there == "kernels" and here not in ("engine", "kernels"):
                found.append(f"{module} imports kernels")
            elif there not in (here, "kernels") and is_inner and not is_public(other):
                found.append(f"{module} imports the private {other}")
        if here not in ("engine", "kernels") and re.search(
            r"ctypes|\.address\b|address_of", source
        ):
            found.append(f"{module} handles addresses")
    return found


def is_public(module: str) -> bool:
    return module.endswith(".__init__") or not module.rpartition(".")[2].startswith("_")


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
            {"kernels.new": "from dynucb.validation import as_id"},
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


def test_no_package_uses_the_insides_of_another():
    assert trespasses(SOURCES) == []


@pytest.mark.parametrize(
    ("planted", "fault"),
    [
        ("from dynucb.kernels.drivers import serving", "imports kernels"),
        ("from dynucb.engine._state import State", "imports the private dynucb.engine._state"),
        ("from dynucb.policies import _policy", "imports the private dynucb.policies._policy"),
        ("def f(policy):\n return policy._snapshot()", "uses the private _snapshot"),
        ("def f(decision):\n decision._rewarded = True", "uses the private _rewarded"),
        ("def f(engine):\n return g(engine.state.address)", "handles addresses"),
    ],
)
def test_a_planted_trespass_is_found(planted, fault):
    assert trespasses(SOURCES | {"dynucb.compat.new": planted}) == [f"dynucb.compat.new {fault}"]
