"""Names that a package imports for type checkers, imported in earnest on first use."""

import ast
from collections.abc import Callable
from importlib import import_module
from typing import Any


def on_first_use(spec: Any) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """A package's `__getattr__`, `__dir__` and `__all__`, from its `from … import x as x` lines."""
    homes = {
        alias.name: str(node.module)
        for node in ast.walk(ast.parse(spec.loader.get_source(spec.name)))
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        if alias.asname == alias.name
    }

    def attribute(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {spec.name!r} has no attribute {name!r}")
        if homes[name] == spec.name:
            return import_module(f"{spec.name}.{name}")
        return getattr(import_module(homes[name]), name)

    return attribute, lambda: sorted(homes), sorted(homes)
