"""The one place where generated files are written. It touches only files that it made itself."""

import json
import os
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from opwright_runtime import layout

from . import cache
from .errors import BuildError

MANIFESTS = ".opwright"
_SCRATCH = f"{MANIFESTS}/scratch"


@dataclass(frozen=True)
class Changes:
    written: tuple[str, ...]
    removed: tuple[str, ...]


class Writer:
    """A manifest in the output folder lists the files of each package, with their checksums.

    During a run it lists the earlier files too, and both checksums of a file that changes.
    """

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

    def sources(self) -> dict[str, str]:
        """The package's C, by file name."""
        folder = f"{self.package}/{layout.NATIVE}/"
        return {
            path.removeprefix(folder): data.decode()
            for path, data in self.files.items()
            if path.startswith(folder)
        }

    def changes(self) -> Changes:
        """How the folder differs from what it should hold."""
        wanted = self.files | {self.manifest: self._listing({})}
        written = [path for path, data in wanted.items() if self._read(path) != data]
        removed = [
            path
            for path, checksums in self._owned().items()
            if path not in wanted and (data := self._read(path)) is not None
            if _checksum(data) in checksums  # one that has been edited since is the user's now
        ]
        if (self.root / _marker(self.package)).exists():
            removed.append(_marker(self.package))
        return Changes(tuple(written), tuple(removed))

    def write(self, binaries: Mapping[str, bytes]) -> Changes:
        """Brings the folder up to date. Until that is done, its package refuses to be imported."""
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            with cache.locked(self.root):
                return self._update(binaries)
        except OSError as error:
            raise BuildError(
                f"cannot write {error.filename or self.root} ({error.strerror}): mend that and "
                "generate again, or choose another folder with -o"
            ) from None

    def _update(self, binaries: Mapping[str, bytes]) -> Changes:
        owned, changes = self._owned(), self.changes()
        self._refuse_foreign([path for path in changes.written if path not in owned])
        fresh = {f"{self.package}/{layout.binary(isa)}": data for isa, data in binaries.items()}
        copies = {path: data for path, data in fresh.items() if self._read(path) != data}
        manifests = [path for path in owned if path.startswith(f"{MANIFESTS}/")]
        earlier = [Path(path).stem for path in manifests if path != self.manifest]  # package names
        stale = [path for path in self._stale_binaries(earlier) if path not in fresh]
        (self.root / _SCRATCH).unlink(missing_ok=True)
        if not (changes.written or changes.removed or copies or stale):
            return changes

        # In this order, a run that is cut short still owns all that it leaves.
        if self.manifest in changes.written:
            self._put(self.manifest, self._listing({p: owned[p] for p in owned.keys() - manifests}))
        markers = [_marker(each) for each in (*earlier, self.package)]
        for marker in markers:
            (self.root / marker).parent.mkdir(exist_ok=True)
            (self.root / marker).touch()
        gone = [path for path in owned if path not in self.files and self._read(path) is None]
        for path in (*stale, *changes.removed, *gone):
            if path not in markers and path not in manifests:
                self._remove(path)
        for name, marker in zip(earlier, markers, strict=False):
            self._remove(marker)
            self._remove(f"{MANIFESTS}/{name}.json")
        for path in changes.written:
            self._put(path, self.files[path] if path in self.files else self._listing({}))
        for path, data in copies.items():
            self._put(path, data)
        (self.root / markers[-1]).unlink()
        return changes

    def _owned(self) -> dict[str, list[str]]:
        """What earlier runs wrote for this package, or for this catalogue under another name."""
        owned: dict[str, list[str]] = {}
        for path in sorted((self.root / MANIFESTS).glob("*.json")):
            name = f"{MANIFESTS}/{path.name}"
            try:
                listing = json.loads(path.read_bytes())
                if name == self.manifest or listing["catalogue"] == self.catalogue:
                    own = {**listing["files"], name: _checksum(path.read_bytes())}
                    owned |= {p: [*owned.get(p, ()), *str.split(c)] for p, c in own.items()}
            except (ValueError, KeyError, TypeError):
                raise BuildError(f"{path} is damaged: restore it, or delete {self.root}") from None
        return {p: c for p, c in owned.items() if not os.path.isabs(p) and ".." not in p.split("/")}

    def _listing(self, earlier: Mapping[str, Collection[str]]) -> bytes:
        found = {path: {_checksum(data)} for path, data in self.files.items()}
        for path, checksums in earlier.items():
            found.setdefault(path, set()).update(checksums)
        files = {path: " ".join(sorted(checksums)) for path, checksums in found.items()}
        return json.dumps({"catalogue": self.catalogue, "files": files}, indent=1).encode() + b"\n"

    def _refuse_foreign(self, paths: list[str]) -> None:
        foreign = [str(self.root / path) for path in paths if os.path.lexists(self.root / path)]
        if foreign:
            raise BuildError(
                f"will not overwrite what was not generated from {self.catalogue}: "
                f"{', '.join(foreign[:5])}{', ...' * (len(foreign) > 5)}. "
                "Move it away, or choose another folder with -o"
            )

    def _stale_binaries(self, earlier: Collection[str]) -> list[str]:
        """Those of the package's earlier names, and those that lack the digest of its sources."""
        identity = self.files.get(f"{self.package}/{layout.IDENTITY}", b"")
        digest = identity.partition(b'ow_digest[] = "')[2].partition(b'"')[0]
        return [
            path.relative_to(self.root).as_posix()
            for package in (*earlier, self.package)
            for path in (self.root / package).glob(layout.binary("*"))
            if package in earlier or not digest or digest not in path.read_bytes()
        ]

    def _read(self, path: str) -> bytes | None:
        try:
            return (self.root / path).read_bytes()
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            return None

    def _put(self, path: str, data: bytes) -> None:
        target, scratch = self.root / path, self.root / _SCRATCH
        target.parent.mkdir(parents=True, exist_ok=True)
        # Under a new inode, since a running program may have the old binary mapped.
        scratch.write_bytes(data)
        # Python trusts bytecode whose source has kept its size and its time to the second.
        if target.suffix == ".py" and target.exists():
            later = int(target.stat().st_mtime) + 1
            if scratch.stat().st_mtime < later:
                os.utime(scratch, (later, later))
        shutil.move(scratch, target)

    def _remove(self, path: str) -> None:
        """With its bytecode, and the folders that this leaves empty."""
        target = self.root / path
        bytecode = target.parent / "__pycache__"
        if target.suffix == ".py":
            for compiled in bytecode.glob(f"{target.stem}.*.pyc"):
                compiled.unlink()
        if not target.is_dir():
            target.unlink(missing_ok=True)
        for folder in (bytecode, *(self.root / each for each in Path(path).parents[:-1])):
            with suppress(OSError):
                folder.rmdir()


def _marker(package: str) -> str:
    return f"{package}/{layout.UNFINISHED}"


def _checksum(data: bytes) -> str:
    return cache.digest(data)[:12]
