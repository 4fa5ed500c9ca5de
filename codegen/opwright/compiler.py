"""Compiles a package's C to one shared library per instruction set, reusing what is in the cache.

It needs only the standard library, so that a wheel can be built from generated sources.
"""

import errno
import os
import re
import shlex
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import cache
from .errors import BuildError, CompileError
from .progress import progress

INCLUDE = cache.RUNTIME / "include"

FLAGS = (
    "-std=gnu11",
    "-O2",
    "-fPIC",
    "-pipe",
    "-ftree-vectorize",
    "-fwrapv",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-ffp-contract=off",
    "-Werror=implicit-function-declaration",
)
GCC_FLAGS = (
    "-fvect-cost-model=dynamic",
    "--param=vect-epilogues-nomask=0",
    # These passes copy code into the arms of a select, where a vector loop pays for both copies.
    "-fno-thread-jumps",
    "-fno-tree-pre",
    "-fno-tree-sink",
    # It would copy a vector's lanes in narrow pieces, which the next wide load must wait for.
    "-fno-tree-loop-distribute-patterns",
)
CLANG_FLAGS = ("-Wno-pass-failed",)
X86_ISAS: Mapping[str, tuple[str, ...]] = {
    "baseline": ("-march=x86-64-v2",),
    "avx2": ("-march=x86-64-v3",),
    "avx512": ("-march=x86-64-v4", "-mprefer-vector-width=512"),
}


# How a compiler says that the fault is the disk's, and not the code's.
_NO_ROOM = (
    *map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)),
    signal.strsignal(signal.SIGXFSZ) or "SIGXFSZ",
)
# How gcc and clang say that a program of theirs was ended from outside.
_KILLED = ("Killed signal terminated program", "unable to execute command: Killed")


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]  # with the flags that every file gets
    identity: str
    isas: Mapping[str, tuple[str, ...]]

    def command_for(self, isa: str, headers: Path | None) -> list[str]:
        folders = [INCLUDE, *([headers.absolute()] if headers else [])]
        return [*self.command, *self.isas[isa], *(f"-I{each}" for each in folders)]

    def seen(self, includes: str, isa: str, headers: Path | None) -> str:
        """A digest of all that some `#include` lines bring in, wherever the compiler finds it."""
        command = [*self.command_for(isa, headers), "-E", "-P", "-dD"]
        with cache.scratch() as folder:  # as in a compilation, no header is found beside the source
            (source := folder / "includes.c").write_bytes(includes.encode())
            done = subprocess.run([*command, source], capture_output=True)
        return cache.digest(done.stdout.replace(os.fsencode(folder), b""), str(done.returncode))


def find_compiler(without: str = "generate with --no-build") -> Compiler:
    """The one that CC names, or `cc`. CFLAGS follow our own flags."""
    program = _words("CC") or ["cc"]
    try:
        probe = [*program, "-dM", "-E", "-x", "c", os.devnull]
        macros = subprocess.run(probe, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        raise BuildError(
            f"cannot run the C compiler '{shlex.join(program)}': install gcc or clang, "
            f"name one in CC, or {without} to run on the NumPy kernels"
        ) from None
    family = CLANG_FLAGS if b"__clang__" in macros else GCC_FLAGS
    command = (*program, *FLAGS, *family, *_words("CFLAGS"))
    identity = cache.digest(*command, macros, cache.files_digest(INCLUDE, "*.h"))
    return Compiler(command, identity, X86_ISAS if b"__x86_64__" in macros else {"baseline": ()})


def _words(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise BuildError(f"cannot read {variable} ({error}): quote it as for a shell") from None


def prelude(source: str) -> str:
    """The lines that bring in every header of a source that is not the runtime's own."""
    lines = re.findall(r"^\s*#\s*include(?! <opwright/).*\n", source, re.MULTILINE)
    return "".join(lines) + "#include <opwright/kernel.h>\n"


def build(
    sources: Mapping[str, str],
    libraries: Sequence[str] = (),
    headers: Path | None = None,
    only: str | None = None,
) -> dict[str, bytes]:
    """The binary for each instruction set, or for the `only` one.

    `sources` has the text of each file by its name; `headers` is where the user's own are.
    """
    compiler = find_compiler()
    isas = [isa for isa in compiler.isas if only in (None, isa)]
    flags = _link_flags(compiler, libraries)
    places = _object_paths(compiler, sources, isas, headers)
    stored = {
        isa: cache.folder("binaries") / cache.digest(*(p.name for p in paths.values()), *flags)
        for isa, paths in places.items()
    }
    # A library may be static, and have changed, so a binary that has one is always linked again.
    binaries = {isa: data for isa in isas if not libraries and (data := cache.read(stored[isa]))}
    missing = {isa: paths for isa, paths in places.items() if isa not in binaries}
    for isa, objects in _compile(compiler, sources, missing, headers).items():
        binaries[isa] = _link(compiler, objects, flags)
    if missing and places != _object_paths(find_compiler(), sources, isas, headers):
        # A header was edited meanwhile, so the objects may not be what their names say.
        for path in (path for paths in missing.values() for path in paths.values()):
            path.unlink(missing_ok=True)
    elif not libraries:
        for isa in missing:
            cache.write(stored[isa], binaries[isa])
    return {isa: binaries[isa] for isa in isas}


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _object_paths(
    compiler: Compiler, sources: Mapping[str, str], isas: Sequence[str], headers: Path | None
) -> dict[str, dict[str, Path]]:
    """Where the cache keeps each object, by instruction set and source."""
    folder = cache.folder("objects")
    preludes = {name: prelude(text) for name, text in sorted(sources.items())}
    paths = {}
    for isa in isas:
        seen = {each: compiler.seen(each, isa, headers) for each in set(preludes.values())}
        paths[isa] = {
            name: folder / cache.digest(compiler.identity, isa, seen[each], name, sources[name])
            for name, each in preludes.items()
        }
    return paths


def _compile(
    compiler: Compiler,
    sources: Mapping[str, str],
    places: Mapping[str, Mapping[str, Path]],
    headers: Path | None,
) -> dict[str, dict[str, bytes]]:
    objects = {
        isa: {name: cache.read(path) or b"" for name, path in paths.items()}
        for isa, paths in places.items()
    }
    logs: dict[str, str] = {}

    def compile_one(job: tuple[str, str]) -> None:
        isa, name = job
        if name in logs:
            return
        try:
            command = [*compiler.command_for(isa, headers), "-c"]
            objects[isa][name] = _run(command, {name: sources[name].encode()})
            cache.write(places[isa][name], objects[isa][name])
        except subprocess.CalledProcessError as error:
            logs[name] = error.stdout

    jobs = [(isa, name) for isa in objects for name, data in objects[isa].items() if not data]
    jobs.sort(key=lambda job: -len(sources[job[1]]))  # so that no core waits for a long last one
    pool = ThreadPoolExecutor(cores())
    try:
        for _ in progress(pool.map(compile_one, jobs), len(jobs), "compiling"):
            pass
    finally:
        pool.shutdown(cancel_futures=True)
    if logs:
        raise CompileError(logs)
    return objects


def _link_flags(compiler: Compiler, libraries: Sequence[str]) -> list[str]:
    flags = [*_words("LDFLAGS"), *(f"-l{each}" for each in libraries)]
    if sys.platform == "linux" and not any("-fsanitize" in each for each in compiler.command):
        flags.append("-Wl,--no-undefined")
    return [*flags, "-lm"]


def _link(compiler: Compiler, objects: Mapping[str, bytes], flags: Sequence[str]) -> bytes:
    files = {f"{name}.o": data for name, data in objects.items()}
    try:
        return _run([*compiler.command, "-shared"], files, flags)
    except subprocess.CalledProcessError as error:
        named = set(re.findall(r"([\w-]+\.c)\.o\b", error.stdout))
        blamed = [name for name in objects if name in named]
        raise CompileError(dict.fromkeys(blamed or [""], error.stdout)) from None


def _run(command: Sequence[str], files: Mapping[str, bytes], last: Sequence[str] = ()) -> bytes:
    """What the compiler makes of some files. It runs here, since CC or a flag may be relative."""
    with cache.scratch() as folder:
        for name, data in files.items():
            (folder / name).write_bytes(data)
        done = subprocess.run(
            [*command, *(folder / name for name in files), *last, "-o", folder / "made"],
            env=os.environ | {"TMPDIR": str(folder), "LC_ALL": "C"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        if done.returncode == 0:
            return (folder / "made").read_bytes()
    log = done.stdout.replace(os.fsencode(folder) + b"/", b"").decode(errors="replace")
    # Where gcc reports the signal that ended its child, clang is ended by it itself.
    ending = signal.strsignal(-done.returncode) if done.returncode < 0 else None
    for reason in _NO_ROOM:
        if reason in log or reason == ending:
            raise cache.unwritable(reason)
    if done.returncode == -signal.SIGKILL or any(each in log for each in _KILLED):
        raise BuildError("the C compiler was killed: is memory short?")
    raise subprocess.CalledProcessError(done.returncode, command, log or ending or "no message")
