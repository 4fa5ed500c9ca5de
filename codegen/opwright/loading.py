"""`opwright.load`: from a catalogue's path to its imported package, by way of the cache."""

import json
import os
from pathlib import Path
from types import ModuleType

from opwright_runtime.config import config
from opwright_runtime.package import import_folder

from . import cache, compiler


def load(path: str | os.PathLike[str] = "ops.yaml") -> ModuleType:
    """Check, generate, compile and import a catalogue. Raises CatalogueError for its faults.

    Each version of the catalogue is a module of its own, so an edit is seen by the next call and
    the modules loaded before it keep working.
    """
    path = Path(path)
    data = path.read_bytes()
    settings = config()
    compiled = settings.kernels != "numpy"
    key = cache.digest(
        data,
        os.fsencode(path.absolute()),
        cache.generator_digest(),
        (cache.GENERATOR / "ops.yaml").read_bytes(),
        compiler.find_compiler().identity + settings.isa if compiled else "",
    )
    packages = cache.folder("packages")
    record = packages / f"{key}.json"  # its name and headers, known only once it has been read
    package, includes = json.loads(record.read_bytes()) if record.exists() else (None, "")

    def version() -> str:
        return cache.digest(key, *compiler.local_headers(includes, path.parent).values())

    if package is None or not (packages / f"{version()}.done").exists():
        from .pipeline import generate  # slow to import, and an unchanged catalogue does without

        generated = generate(path, data, fork=False)
        package = generated.registry.catalogue.package
        bodies = [entry.body for entry in generated.registry.catalogue.entries.values()]
        includes = "".join(f'#include "{h}"\n' for b in bodies for h in getattr(b, "headers", ()))
        generated.write(packages / version(), compiled, settings.isa)
        (packages / f"{version()}.done").touch()
        with cache.staged(record) as target:
            target.write_text(json.dumps([package, includes]))
    name = f"{package}_{version()[:12]}"
    return import_folder(name, str(packages / version() / package))
