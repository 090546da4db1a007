"""A user's modules, kept apart from another folder's namesakes and from an earlier job's."""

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
    """A .pyc passes for current after an edit of the same size within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class OwnModules:
    """Those under one folder. They are in `sys.modules` only while their code runs."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._modules: dict[str, ModuleType] = {}
        self._names: set[str] = set()
        self._guard = userfiles.guard()
        invalidate_caches()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Python's imports ask this, just before their own search of the path."""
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
        """By its name or its file, while `running`."""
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
"""The networks of one model share them. Each model clears this, and imports them afresh."""
