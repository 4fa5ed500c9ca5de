"""The user's build cache. A file in it is named by a hash of all that it was made from."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import opwright_runtime

from .errors import BuildError

GENERATOR = Path(__file__).parent
RUNTIME = Path(opwright_runtime.__file__).parent


def digest(*parts: str | bytes) -> str:
    total = hashlib.sha256()
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        total.update(b"%d:%b" % (len(data), data))
    return total.hexdigest()[:32]


def files_digest(folder: Path, *patterns: str) -> str:
    paths = sorted(path for pattern in patterns for path in folder.rglob(pattern))
    return digest(*(path.read_bytes() for path in paths))


@cache
def generator_digest() -> str:
    """Of the code that decides what is generated."""
    return digest(files_digest(GENERATOR, "*.py", "*.j2"), files_digest(RUNTIME, "*.py"))


def folder(name: str) -> Path:
    """One of the cache's folders. Only its owner can reach it, since its code is run."""
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    root = Path(os.environ.get("OPWRIGHT_CACHE_DIR") or base / "opwright").absolute()
    remedy = "set OPWRIGHT_CACHE_DIR to a folder that only you can write to"
    try:
        root.mkdir(0o700, parents=True, exist_ok=True)
        (root / name).mkdir(0o700, exist_ok=True)
    except OSError as error:
        raise BuildError(f"cannot make the cache {root} ({error.strerror}): {remedy}") from None
    status = (root / name).stat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o022:
        raise BuildError(f"others can write to the cache {root}: {remedy}")
    if not os.access(root / name, os.W_OK):
        raise BuildError(f"the cache {root} is read-only: {remedy}")
    return root / name


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A place to make a file, which then becomes `path` at once and whole, or not at all."""
    with tempfile.TemporaryDirectory(prefix=".opwright-", dir=path.parent) as scratch:
        yield Path(scratch, path.name)
        Path(scratch, path.name).replace(path)
