"""Importing a user's modules apart from those of other folders and of earlier jobs."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import CodeType, ModuleType

from werflow.engine import userfiles


class _FromSource(SourceFileLoader):
    """A loader that ignores .pyc files, which miss an edit of the same size within a second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class OwnModules:
    """The user's modules under one folder. They are in `sys.modules` only while their code runs."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._modules: dict[str, ModuleType] = {}
        self._names: set[str] = set()
        self._guard = userfiles.guard()
        invalidate_caches()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Find a module for Python's import system, and note it if it is the folder's."""
        if not (spec := PathFinder.find_spec(name, path)):
            return None
        place = spec.origin or next(iter(spec.submodule_search_locations or ()), "")
        if not userfiles.is_users(place):
            return spec
        if isinstance(spec.loader, SourceFileLoader):
            spec.loader = _FromSource(name, place)
        if Path(place).is_relative_to(self._folder):
            self._names.add(name)
        return spec

    @contextmanager
    def running(self) -> Iterator[None]:
        """Make these modules importable, and watch the files that they open, for the block."""
        sys.path.insert(0, str(self._folder))
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        sys.modules.update(self._modules)
        try:
            with userfiles.listening(self._guard):
                yield
        finally:
            self._modules = {n: sys.modules.pop(n) for n in self._names if n in sys.modules}
            sys.meta_path.remove(self)
            sys.path.remove(str(self._folder))

    def load(self, library: str | Path) -> ModuleType:
        """Import a module by its name or its file. Call it while `running`."""
        if isinstance(library, str):
            return import_module(library)
        name = f"_werflow_user_{library.stem}"
        if name not in self._names:
            loader = _FromSource(name, str(library))
            spec = spec_from_loader(name, loader)
            assert spec
            self._names.add(name)
            loader.exec_module(sys.modules.setdefault(name, module_from_spec(spec)))
        return sys.modules[name]


of_folder = cache(OwnModules)
"""A folder's modules, which one model's networks share. Each model clears this cache."""
