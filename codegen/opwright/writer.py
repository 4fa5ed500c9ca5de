"""The one place where generated files are written. It touches only files that it made itself."""

import fcntl
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from opwright_runtime import layout

from . import cache
from .errors import BuildError

MANIFESTS = ".opwright"


@dataclass(frozen=True)
class Changes:
    written: tuple[str, ...]
    removed: tuple[str, ...]


class Writer:
    """A manifest in the output folder lists the files of each package, with their checksums."""

    def __init__(
        self, root: Path, package: str, catalogue: str, files: Mapping[str, str | bytes]
    ) -> None:
        self.root = root
        self.package = package
        self.catalogue = catalogue
        self.files = {
            path: data.encode() if isinstance(data, str) else data
            for path, data in sorted(files.items())
        }
        self.manifest = f"{MANIFESTS}/{package}.json"

    def changes(self) -> Changes:
        """How the folder differs from what it should hold."""
        wanted = self.files | {self.manifest: self._listing({})}
        written = [path for path, data in wanted.items() if self._read(path) != data]
        removed = [
            path
            for path, checksum in self._owned().items()
            if path not in wanted and (data := self._read(path)) is not None
            if checksum == _checksum(data)  # one that has been edited since is the user's now
        ]
        return Changes(tuple(written), tuple(removed))

    def write(self, binaries: Mapping[str, Path]) -> Changes:
        """Brings the folder up to date. Until that is done, its package refuses to be imported."""
        self.root.mkdir(parents=True, exist_ok=True)
        with _locked(self.root):
            owned, changes = self._owned(), self.changes()
            self._refuse_foreign([path for path in changes.written if path not in owned])
            marker = self.root / self.package / layout.UNFINISHED
            fresh = {
                f"{self.package}/{layout.binary(i)}": p.read_bytes() for i, p in binaries.items()
            }
            copies = {path: data for path, data in fresh.items() if self._read(path) != data}
            stale = self._stale_binaries(changes, fresh)
            if changes.written or changes.removed or copies or stale:
                marker.parent.mkdir(exist_ok=True)
                marker.touch()
                # A run that is cut short must still own whatever it has written or not yet removed.
                if self.manifest in changes.written:
                    self._put(self.manifest, self._listing({p: owned[p] for p in changes.removed}))
                for path in (*changes.removed, *stale):
                    self._remove(path)
                for path in changes.written:
                    self._put(path, self.files[path] if path in self.files else self._listing({}))
                for path, data in copies.items():
                    self._put(path, data)
            marker.unlink(missing_ok=True)
        return changes

    def _owned(self) -> dict[str, str]:
        """What earlier runs wrote for this package, or for this catalogue under another name."""
        owned: dict[str, str] = {}
        for path in sorted((self.root / MANIFESTS).glob("*.json")):
            name = f"{MANIFESTS}/{path.name}"
            try:
                listing = json.loads(path.read_bytes())
                if name == self.manifest or listing["catalogue"] == self.catalogue:
                    owned |= {**listing["files"], name: _checksum(path.read_bytes())}
            except (ValueError, KeyError, TypeError):
                raise BuildError(f"{path} is damaged: restore it, or delete {self.root}") from None
        return {p: c for p, c in owned.items() if not os.path.isabs(p) and ".." not in p.split("/")}

    def _listing(self, leaving: Mapping[str, str]) -> bytes:
        files = {path: _checksum(data) for path, data in self.files.items()} | dict(leaving)
        return json.dumps({"catalogue": self.catalogue, "files": files}, indent=1).encode() + b"\n"

    def _refuse_foreign(self, paths: list[str]) -> None:
        foreign = [str(self.root / path) for path in paths if os.path.lexists(self.root / path)]
        if foreign:
            raise BuildError(
                f"will not overwrite what was not generated from {self.catalogue}: "
                f"{', '.join(foreign[:5])}{', ...' * (len(foreign) > 5)}. "
                "Move it away, or choose another folder with -o"
            )

    def _stale_binaries(self, changes: Changes, fresh: Mapping[str, bytes]) -> list[str]:
        """Binaries that are not being replaced, though their sources change."""
        changed = [Path(p) for p in (*changes.written, *changes.removed) if p.endswith(".c")]
        folders = {self.root / path.parents[1] for path in changed}
        if not fresh:
            folders |= self._mismatched()
        found = (path for folder in folders for path in folder.glob(layout.binary("*")))
        return [
            name for path in found if (name := path.relative_to(self.root).as_posix()) not in fresh
        ]

    def _mismatched(self) -> set[Path]:
        """The package, if its binaries lack the digest of its sources, as after a checkout."""
        folder = self.root / self.package
        identity = self.files.get(f"{self.package}/{layout.IDENTITY}", b"")
        digest = identity.partition(b'ow_digest[] = "')[2].partition(b'"')[0]
        current = all(digest in path.read_bytes() for path in folder.glob(layout.binary("*")))
        return set() if current else {folder}

    def _read(self, path: str) -> bytes | None:
        try:
            return (self.root / path).read_bytes()
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            return None

    def _put(self, path: str, data: bytes) -> None:
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        _forget_bytecode(target)
        # Under a new inode, since a running program may have the old binary mapped.
        scratch = self.root / self.package / f"{layout.UNFINISHED}-file"
        scratch.write_bytes(data)
        shutil.move(scratch, target)

    def _remove(self, path: str) -> None:
        target = self.root / path
        _forget_bytecode(target)
        target.unlink(missing_ok=True)
        with suppress(OSError):
            (target.parent / "__pycache__").rmdir()
        for folder in Path(path).parents[:-1]:
            with suppress(OSError):
                (self.root / folder).rmdir()


def _checksum(data: bytes) -> str:
    return cache.digest(data)[:12]


def _forget_bytecode(source: Path) -> None:
    """Python trusts bytecode whose source has kept its size and its time to the second."""
    if source.suffix == ".py":
        for compiled in (source.parent / "__pycache__").glob(f"{source.stem}.*.pyc"):
            compiled.unlink()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
