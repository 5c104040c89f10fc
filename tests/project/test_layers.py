"""The rules of the architecture that import-linter cannot see."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import holdover

SOURCE = Path(holdover.__file__).parent


@pytest.mark.parametrize(
    ("pattern", "layers"),
    [
        pytest.param(r"\bdb\.(read|write|write_alone|reader|writer)\(", {"ops"}, id="transactions"),
        pytest.param(
            r"\b(tx\.(rows|run|run_many|script)\(|INSERT INTO|DELETE FROM|SELECT \S+ FROM)",
            {"catalog", "slots", "db"},
            id="SQL",
        ),
    ],
)
def test_it_stands_only_in_its_own_layers(pattern, layers):
    found = {
        path.relative_to(SOURCE).parts[0]
        for path in SOURCE.rglob("*.py")
        if re.search(pattern, path.read_text(encoding="utf-8"))
    }
    assert found == layers


def test_no_modules_import_each_other_even_late_or_for_types():
    files = {
        ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts): path
        for path in SOURCE.rglob("*.py")
    }
    imports = {
        module: {
            name
            for node in ast.walk(ast.parse(path.read_bytes()))
            if isinstance(node, ast.ImportFrom)
            for name in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
            if name in files
        }
        for module, path in files.items()
    }
    assert "holdover.model.errors" in imports["holdover.ops.session"]
    assert len(list(TopologicalSorter(imports).static_order())) == len(files)


def test_the_guide_names_only_files_that_exist():
    root = Path(__file__).parents[2]
    guide = (root / "docs" / "architecture.md").read_text(encoding="utf-8")
    paths = set(re.findall(r"`([\w/]+(?:/|\.py))`", guide))
    assert len(paths) > 50
    assert [
        path for path in paths if not ((SOURCE / path).exists() or (root / path).exists())
    ] == []
