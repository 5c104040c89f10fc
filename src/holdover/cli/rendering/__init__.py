from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from holdover.cli.rendering import (  # noqa: F401
        change_tables,
        dataset_tables,
        help_page,
        run_tables,
        setup_tables,
        store_tables,
        tables,
        task_tables,
    )
else:

    def __getattr__(name):
        """Import a module on first use: Rich is slow to load, and JSON does without it."""
        if name.startswith("_"):
            raise AttributeError(name)
        return import_module(f"{__name__}.{name}")
