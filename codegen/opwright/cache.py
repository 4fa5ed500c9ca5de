"""The user's build cache. An entry is named by a hash of all that it was made from."""

import fcntl
import hashlib
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import opwright_runtime

from .errors import BuildError

GENERATOR = Path(__file__).parent
RUNTIME = Path(opwright_runtime.__file__).parent

_DIGITS = 32
_DAY = 24 * 3600
_DAYS_KEPT = 30
_MOST_HELD = 64  # each takes a file descriptor
_SCRATCH = "opwright-"
_REMEDY = "set OPWRIGHT_CACHE_DIR to a folder that only you can write to"

_held: dict[Path, int] = {}


def digest(*parts: str | bytes) -> str:
    total = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        total.update(b"%d:%b" % (len(data), data))
    return total.hexdigest()[:_DIGITS]


def files_digest(folder: Path, *patterns: str) -> str:
    paths = sorted(path for pattern in patterns for path in folder.rglob(pattern))
    return digest(*(path.read_bytes() for path in paths))


@cache
def generator_digest() -> str:
    """Of the code that decides what is generated."""
    return digest(files_digest(GENERATOR, "*.py", "*.j2"), files_digest(RUNTIME, "*.py", "*.h"))


def folder(name: str) -> Path:
    """One of the cache's folders. Only its owner can reach it, since its code is run."""
    usual = os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "opwright")
    named = os.environ.get("OPWRIGHT_CACHE_DIR") or usual
    try:
        root = Path(named).expanduser().absolute()
    except RuntimeError:
        raise BuildError(f"there is no home folder for the cache {named}: {_REMEDY}") from None
    path = root / name
    try:
        root.mkdir(0o700, parents=True, exist_ok=True)
        path.mkdir(0o700, exist_ok=True)
    except OSError as error:
        raise BuildError(f"cannot make the cache {root} ({error.strerror}): {_REMEDY}") from None
    outer, inner = root.stat(), path.stat()
    # Whoever can write to the root can swap a folder for another, unless it is sticky.
    swappable = outer.st_mode & 0o022 and not outer.st_mode & stat.S_ISVTX
    strangers = outer.st_uid not in (0, os.geteuid()) or inner.st_uid != os.geteuid()
    if swappable or strangers or inner.st_mode & 0o022:
        raise BuildError(f"others can write to the cache {root}: {_REMEDY}")
    if not inner.st_mode & stat.S_IWUSR or not os.access(path, os.W_OK):
        raise BuildError(f"the cache {root} is read-only: {_REMEDY}")
    if inner.st_mode & 0o077:
        path.chmod(0o700)
    return path


def read(path: Path) -> bytes | None:
    """What `write` stored, or None if that is missing or damaged."""
    try:
        stored = path.read_bytes()
        os.utime(path)
    except OSError:
        return None
    data = stored[:-_DIGITS]
    return data if stored[-_DIGITS:] == digest(path.name, data).encode() else None


def write(path: Path, data: bytes) -> None:
    put(path, data + digest(path.name, data).encode())


def put(path: Path, data: bytes) -> None:
    """The file appears at once and whole, or not at all."""
    with scratch() as place:
        (place / "file").write_bytes(data)
        path.parent.mkdir(parents=True, exist_ok=True)
        (place / "file").replace(path)


@contextmanager
def scratch() -> Iterator[Path]:
    """An empty folder. If the process is killed, a later `tidy` removes it."""
    parent = folder("scratch")
    try:
        with (
            locked(parent, fcntl.LOCK_SH),
            tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=parent) as place,
        ):
            yield Path(place)
    except OSError as error:
        raise unwritable(error.strerror) from None


def unwritable(reason: str | None) -> BuildError:
    return BuildError(
        f"cannot write to the cache {folder('scratch').parent} ({reason}): delete it or make room, "
        "or set OPWRIGHT_CACHE_DIR to another folder"
    )


def hold(entry: Path) -> None:
    """Makes a folder if need be, and keeps `tidy` from it while this process lives."""
    with scratch():
        entry.mkdir(exist_ok=True)
        os.utime(entry)
        descriptor = os.open(entry, os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_SH)
    if _held.setdefault(entry, descriptor) != descriptor:
        os.close(descriptor)
    elif len(_held) > _MOST_HELD:
        os.close(_held.pop(next(iter(_held))))


def tidy() -> None:
    """Drops what killed runs left and, once a day, what has not been used for a month.

    It does nothing while another process is writing. Files that it did not name are left alone.
    """
    parent = folder("scratch")
    with suppress(OSError), locked(parent, fcntl.LOCK_EX | fcntl.LOCK_NB):
        for litter in parent.glob(f"{_SCRATCH}*"):
            shutil.rmtree(litter, ignore_errors=True)
        stamp = parent / "tidied"
        if stamp.exists() and abs(time.time() - stamp.stat().st_mtime) < _DAY:
            return
        stamp.touch()
        for name in ("ops", "objects", "binaries", "packages"):
            for entry in (parent.parent / name).glob("[0-9a-f]" * _DIGITS + "*"):
                with suppress(OSError):
                    _drop_if_unused(entry)


def _drop_if_unused(entry: Path) -> None:
    if time.time() - entry.stat().st_mtime < _DAYS_KEPT * _DAY:
        return
    if entry.is_dir():
        with locked(entry, fcntl.LOCK_EX | fcntl.LOCK_NB):
            shutil.rmtree(entry)
    else:
        entry.unlink()


@contextmanager
def locked(folder: Path, how: int = fcntl.LOCK_EX) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # a child forked meanwhile would keep it otherwise
        os.close(descriptor)
