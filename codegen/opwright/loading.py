"""`opwright.load`: from a catalogue's path to its imported package, by way of the cache."""

import json
import os
import py_compile
import sys
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from opwright_runtime import layout
from opwright_runtime.config import config
from opwright_runtime.package import import_folder

from . import cache
from .compiler import Compiler, find_compiler, prelude

_RUN = ("*.py", "*.pyc", "*.so")


class _Record(NamedTuple):
    """What a load came to. With it, the next one need not even read the catalogue."""

    package: str
    version: str  # the name of its folder in the cache
    preludes: list[str]
    headers: list[str]  # the digest of each prelude
    contents: str  # the digest of the files that run


def load(path: str | os.PathLike[str] = "ops.yaml") -> ModuleType:
    """Check, generate, compile and import a catalogue. Raises CatalogueError for its faults.

    Each version of the catalogue is a module of its own, so an edit is seen by the next call and
    the modules loaded before it keep working.
    """
    path = Path(path)
    data = path.read_bytes()
    compiler = None
    if config().kernels != "numpy":
        compiler = find_compiler("set OPWRIGHT_KERNELS=numpy")
    key = cache.digest(
        data,
        os.fsencode(path.absolute()),
        cache.generator_digest(),
        (cache.GENERATOR / "ops.yaml").read_bytes(),
        f"{sys.implementation.cache_tag} {sys.flags.optimize}",
        compiler.identity + config().isa + os.environ.get("LDFLAGS", "") if compiler else "",
    )
    stored = cache.read(cache.folder("packages") / f"{key}.json")
    record = _Record(*json.loads(stored)) if stored else None
    if record is None or not _is_current(record, compiler, path.parent):
        record = _make(path, data, key, compiler)
    folder = cache.folder("packages") / record.version / record.package
    return import_folder(f"{record.package}_{record.version[:12]}", str(folder))


def _headers(preludes: list[str], compiler: Compiler | None, folder: Path) -> list[str]:
    return [compiler.seen(each, config().isa, folder) for each in preludes] if compiler else []


def _is_current(record: _Record, compiler: Compiler | None, beside: Path) -> bool:
    folder = cache.folder("packages") / record.version
    cache.hold(folder)  # its ops are imported when first used, which may be weeks from now
    whole = cache.files_digest(folder, *_RUN) == record.contents
    return whole and _headers(record.preludes, compiler, beside) == record.headers


def _make(path: Path, data: bytes, key: str, compiler: Compiler | None) -> _Record:
    from .pipeline import generate  # slow to import, and an unchanged catalogue does without

    generated = generate(path, data, fork=False)
    writer = generated.writer(path.parent)
    package = writer.package
    files = {name: text for name, text in writer.files.items() if name.startswith(f"{package}/")}
    preludes = sorted({prelude(text) for text in writer.sources().values()})
    headers = _headers(preludes, compiler, path.parent)
    binaries = generated.compile(writer.sources(), config().isa) if compiler else {}
    files |= {f"{package}/{layout.binary(isa)}": binary for isa, binary in binaries.items()}

    version = cache.digest(key, *binaries.values())
    folder = cache.folder("packages") / version
    cache.hold(folder)
    _install(files, folder)
    record = _Record(package, version, preludes, headers, cache.files_digest(folder, *_RUN))
    if not generated.libraries:  # only linking again shows whether one of those has changed
        cache.write(folder.with_name(f"{key}.json"), json.dumps(record).encode())
    return record


def _install(files: dict[str, bytes], folder: Path) -> None:
    """Processes that do this at once write the same files, so they need no lock."""
    for name, data in files.items():
        target = folder / name
        if not target.is_file() or target.read_bytes() != data:
            cache.put(target, data)
        if target.suffix == ".py":
            # Python never rewrites bytecode of this kind, so its digest can be checked too.
            mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
            try:
                py_compile.compile(str(target), doraise=True, invalidation_mode=mode)
            except OSError as error:
                raise cache.unwritable(error.strerror) from None
