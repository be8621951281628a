"""Puts off a package's `__init__` until something asks for one of its names.

Its modules can still be imported one by one, without paying for all the others.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any


def defer(*packages: str) -> None:
    sys.meta_path.insert(0, _Finder(packages))


class _Finder(MetaPathFinder):
    def __init__(self, packages: Sequence[str]) -> None:
        self._packages = packages

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self._packages else None
        if spec and spec.loader and spec.submodule_search_locations:
            spec.loader = _Deferring(spec.loader)
        return spec


class _Deferring(Loader):
    def __init__(self, real: Loader) -> None:
        self._real = real

    def exec_module(self, module: ModuleType) -> None:
        def load_for(name: str) -> Any:
            # `from . import sibling` looks here first, and needs only that module.
            is_module = PathFinder.find_spec(f"{module.__name__}.{name}", module.__path__)
            if is_module:
                return import_module(f"{module.__name__}.{name}")
            if name.startswith("__") and name != "__all__":
                raise AttributeError(name)
            del vars(module)["__getattr__"]
            self._real.exec_module(module)
            return getattr(module, name)

        vars(module)["__getattr__"] = load_for
