"""A generated package at run time: it checks its binary, and imports each op on first use."""

import os
import struct
import sys
import threading
from collections.abc import Mapping
from functools import cached_property
from importlib import import_module, util
from types import ModuleType
from typing import Any

from . import _core, layout
from .config import config
from .definition import Definition
from .op import Op

STANDARD = "opwright_ops"
_REMEDY = "run `opwright generate`, or reinstall the package"


class Package:
    def __init__(
        self,
        module: str,
        digest: str | None,
        ops: Mapping[str, str],
        others: Mapping[str, str] | None = None,
    ) -> None:
        """`ops` gives the module of each op and alias; `others`, of each further export."""
        self.module = sys.modules[module]
        self.folder = os.path.dirname(self.module.__file__ or "")
        self.ops = ops
        self.others = others or {}
        if os.path.exists(os.path.join(self.folder, layout.UNFINISHED)):
            raise ImportError(f"{module} is being generated, or that was cut short: {_REMEDY}")
        self.fastest = Kernels(self, module, self._library(digest))
        self.reference = Kernels(self, f"{module}.reference", None)

    def _library(self, digest: str | None) -> _core.Library | None:
        name, settings = self.module.__name__, config()
        if settings.kernels == "numpy" or digest is None:
            return None
        path = os.path.join(self.folder, layout.binary(settings.isa))
        if not os.path.exists(path):
            if settings.kernels == "c":
                raise ImportError(f"OPWRIGHT_KERNELS is 'c', but {name} is not compiled: {_REMEDY}")
            return None
        try:
            if _is_cut_short(path):
                raise ImportError(f"the binary of {name} is cut short: {_REMEDY}")
            library = _core.Library(path)
            abi, built_from = library.text("ow_abi"), library.text("ow_digest")
        except (OSError, KeyError) as error:
            raise ImportError(f"{name} cannot load its kernels ({error}): {_REMEDY}") from None
        if abi != str(_core.ABI):
            raise ImportError(f"{name} was compiled for another version of Opwright: {_REMEDY}")
        if built_from != digest:
            raise ImportError(f"the binary of {name} is stale, built from other sources: {_REMEDY}")
        return library

    def export(self, name: str) -> Any:
        """The package's `__getattr__`."""
        if name in self.others:
            value = getattr(import_module(f"{__package__}.{self.others[name]}"), name)
            return vars(self.module).setdefault(name, value)
        if name == "reference":
            return import_module(self.reference.module)
        return self.fastest.export(name)

    def show_config(self) -> None:
        """Print which kernels are in use, with their instruction set, threads and vector math."""
        if self.fastest.library is None:
            print("kernels: numpy\nisa: none\nthreads: 1\nvector math: none")
            return
        print(
            f"kernels: c\nisa: {config().isa}\nthreads: {_core.get_threads()}\n"
            f"vector math: {self.fastest.library.text('ow_vector_math')}"
        )


def _is_cut_short(path: str) -> bool:
    """Whether a 64-bit ELF file ends before its segments do. Loading one is a SIGBUS."""
    with open(path, "rb") as file:
        header = file.read(64)
        if len(header) < 64 or not header.startswith(b"\x7fELF\x02"):
            return False  # the loader says what is wrong with these
        start, count = struct.unpack_from("=32xQ16xH", header)
        size, segment = os.fstat(file.fileno()).st_size, struct.Struct("=8xQ16xQ16x")
        if start + count * segment.size > size:
            return True
        file.seek(start)
        segments = segment.iter_unpack(file.read(count * segment.size))
        return any(offset + length > size for offset, length in segments)


class Kernels:
    """A package's ops on one set of kernels: its C if there is a library, else NumPy's."""

    def __init__(self, package: Package, module: str, library: _core.Library | None) -> None:
        self.package = package
        self.module = module
        self.library = library
        self._ops: dict[str, Op] = {}

    @cached_property
    def namespaces(self) -> tuple[ModuleType, ModuleType]:
        """Where formulas find the standard ops, and those of their own catalogue."""
        suffix = ".reference" if self is self.package.reference else ""
        return import_module(STANDARD + suffix), import_module(self.module)

    def op(self, name: str) -> Op:
        stem = self.package.ops[name]
        if stem not in self._ops:
            module = import_module(f"{self.package.module.__name__}.{layout.OPS}.{stem}")
            definition: Definition = module._definition
            if self.library and definition.digest:
                self._check_digest(self.library, stem, definition)
            self._ops.setdefault(stem, Op(definition, self))
        return self._ops[stem]

    def _check_digest(self, library: _core.Library, stem: str, definition: Definition) -> None:
        try:
            current = library.text(f"ow_{stem}__digest") == definition.digest
        except KeyError:
            current = False
        if not current:
            raise ImportError(
                f"{self.module} was generated again after it was imported: restart Python, or "
                "use opwright.load, which sees each edit"
            )

    def export(self, name: str) -> Any:
        if name not in self.package.ops:
            raise AttributeError(
                f"module {self.module!r} has no attribute {name!r}",
                name=name,
                obj=sys.modules[self.module],
            )
        return vars(sys.modules[self.module]).setdefault(name, self.op(name).function)

    def reduce(self, name: str) -> tuple[Any, ...]:
        """How to pickle one of the ops."""
        package = self.package
        return _find_op, (package.module.__name__, package.folder, self is package.reference, name)


def import_folder(name: str, folder: str) -> ModuleType:
    """Imports a generated package that is not on the path."""
    with _IMPORTING:
        if name not in sys.modules:
            spec = util.spec_from_file_location(name, os.path.join(folder, "__init__.py"))
            if spec is None or spec.loader is None:
                raise ImportError(f"there is no package in {folder}")
            sys.modules[name] = util.module_from_spec(spec)
            try:
                spec.loader.exec_module(sys.modules[name])
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]


_IMPORTING = threading.RLock()


def _find_op(module: str, folder: str, reference: bool, name: str) -> Op:
    on_path = module in sys.modules or util.find_spec(module)
    if not on_path and not os.path.isdir(folder):
        raise ImportError(
            f"{name} is an op of {module}, which this process can neither import nor find in "
            f"{folder}: install the package here too, or for one from opwright.load, set "
            "OPWRIGHT_CACHE_DIR to a folder that both processes see"
        )
    found = import_module(module) if on_path else import_folder(module, folder)
    package: Package = found.__opwright__
    return (package.reference if reference else package.fastest).op(name)
