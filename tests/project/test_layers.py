"""The rules of the architecture that import-linter cannot see."""

import re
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
