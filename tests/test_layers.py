"""Imports run one way: down the folders in the order of docs/architecture.md, and never in a circle."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "ubmfast"
ORDER = [
    "native", "parallel", "storage", "audio", "features", "models", "voices", "speakers", "stream", "io", "offline",
    "recordings", "archives", "scoring", "capi", "train", "interop", "bench", "serve", "cli",
]  # fmt: skip
MODULES = {".".join(path.relative_to(PACKAGE).with_suffix("").parts): path for path in PACKAGE.rglob("[!_]*.py")}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and (node.level or node.module.startswith("ubmfast")):
            assert node.module.startswith("ubmfast."), f"{path} imports from the top, or relatively"
            module = node.module.removeprefix("ubmfast.")
            yield from {module, *(f"{module}.{alias.name}" for alias in node.names)} & MODULES.keys()


def test_imports_run_one_way():
    graph = {name: set(imports(path)) for name, path in MODULES.items()}
    assert sum(map(len, graph.values())) > len(graph)
    for name, imported in graph.items():
        for other in imported:
            assert ORDER.index(other.split(".")[0]) <= ORDER.index(name.split(".")[0]), f"{name} imports {other}"
    TopologicalSorter(graph).prepare()  # raises on a cycle
