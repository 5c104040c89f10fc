"""The `holdover_node` fixture. pytest loads this in every run, so it imports nothing until used."""

from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from holdover.runner.harness import NodeHarness


@pytest.fixture
def holdover_node(tmp_path_factory: pytest.TempPathFactory) -> "Iterator[NodeHarness]":
    """A node on a temporary store: seed its slots, run a handler as it, and run it again."""
    from holdover.runner.harness import NodeHarness

    with closing(NodeHarness(tmp_path_factory.mktemp("holdover") / "store.db")) as node:
        yield node
