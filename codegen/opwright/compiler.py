"""Compiles a package's C to one shared library per instruction set, reusing what is in the cache.

It needs only the standard library, so that a wheel can be built from generated sources.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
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
    "-ftree-vectorize",
    "-fwrapv",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-ffp-contract=off",
    "-Werror=implicit-function-declaration",
)
_GCC_FLAGS = (
    "-fvect-cost-model=dynamic",
    "--param=vect-epilogues-nomask=0",
    # These passes copy code into the arms of a select, where a vector loop pays for both copies.
    "-fno-thread-jumps",
    "-fno-tree-pre",
    "-fno-tree-sink",
)
_CLANG_FLAGS = ("-Wno-pass-failed",)
_X86_ISAS: Mapping[str, tuple[str, ...]] = {
    "baseline": ("-march=x86-64-v2",),
    "avx2": ("-march=x86-64-v3",),
    "avx512": ("-march=x86-64-v4", "-mprefer-vector-width=512"),
}


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]  # with the flags that every file gets
    identity: str
    isas: Mapping[str, tuple[str, ...]]


def find_compiler() -> Compiler:
    """The one that CC names, or `cc`. CFLAGS follow our own flags."""
    program = shlex.split(os.environ.get("CC") or "cc")
    try:
        macros = subprocess.run(
            [*program, "-dM", "-E", "-x", "c", os.devnull],
            capture_output=True,
            text=True,
            check=True,
        ).stdout
    except (OSError, subprocess.CalledProcessError):
        raise BuildError(
            f"cannot run the C compiler '{shlex.join(program)}': install gcc or clang, name one "
            "in CC, or generate with --no-build to run on the NumPy kernels"
        ) from None
    family = _CLANG_FLAGS if "__clang__" in macros else _GCC_FLAGS
    command = (*program, *FLAGS, *family, *shlex.split(os.environ.get("CFLAGS", "")))
    identity = cache.digest(*command, macros, cache.files_digest(INCLUDE, "*.h"))
    return Compiler(command, identity, _X86_ISAS if "__x86_64__" in macros else {"baseline": ()})


def local_headers(text: str, folder: Path) -> dict[Path, bytes]:
    """The headers beside a catalogue that some C includes, directly or through one another."""
    found: dict[Path, bytes] = {}
    pending = [(folder, text)]
    while pending:
        near, code = pending.pop()
        for name in re.findall(r'^\s*#\s*include\s*["<]([^">]+)', code, re.MULTILINE):
            for path in ((near / name).resolve(), (folder / name).resolve()):
                if path not in found and path.is_file():
                    found[path] = path.read_bytes()
                    pending.append((path.parent, found[path].decode("latin-1")))
    return found


def build(
    sources: Mapping[str, str],
    libraries: Sequence[str] = (),
    headers: Path | None = None,
    only: str | None = None,
) -> dict[str, Path]:
    """The binary in the cache for each instruction set, or for the `only` one.

    `sources` has the text of each file by its name; `headers` is where the user's own are.
    """
    compiler = find_compiler()
    objects = cache.folder("objects")
    includes = [f"-I{INCLUDE}", *([f"-I{headers.absolute()}"] if headers else [])]
    keys = {
        name: cache.digest(name, text, *(local_headers(text, headers).values() if headers else ()))
        for name, text in sorted(sources.items())
    }
    isas = [isa for isa in compiler.isas if only in (None, isa)]
    targets = {
        (name, isa): objects / f"{cache.digest(compiler.identity, key)}-{isa}.o"
        for isa in isas
        for name, key in keys.items()
    }
    logs: dict[str, str] = {}

    def compile_one(job: tuple[str, str]) -> None:
        name, isa = job
        if name in logs:
            return
        try:
            with cache.staged(targets[job]) as target:
                target.with_name(name).write_text(sources[name], encoding="utf-8")
                flags = [*compiler.isas[isa], *includes, "-c", name, "-o", target.name]
                _run([*compiler.command, *flags], target.parent)
        except subprocess.CalledProcessError as error:
            logs[name] = error.stdout

    jobs = [job for job, path in targets.items() if not path.exists()]
    jobs.sort(key=lambda job: -len(sources[job[0]]))  # so that no core waits for a long last one
    pool = ThreadPoolExecutor(cores())
    try:
        for _ in progress(pool.map(compile_one, jobs), len(jobs), "compiling"):
            pass
        if logs:
            raise CompileError(logs)
        linked = pool.map(
            lambda isa: _link(compiler, {name: targets[name, isa] for name in keys}, libraries),
            isas,
        )
        return dict(zip(isas, linked, strict=True))
    finally:
        pool.shutdown(cancel_futures=True)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _link(compiler: Compiler, objects: Mapping[str, Path], libraries: Sequence[str]) -> Path:
    flags = [
        *shlex.split(os.environ.get("LDFLAGS", "")),
        *(f"-l{name}" for name in libraries),
        "-lm",
    ]
    if sys.platform == "linux" and not any("-fsanitize" in each for each in compiler.command):
        flags.append("-Wl,--no-undefined")
    names = [path.name for path in objects.values()]
    binary = cache.folder("binaries") / f"{cache.digest(*names, *flags)}.so"
    if binary.exists():
        return binary
    try:
        with cache.staged(binary) as target, tempfile.NamedTemporaryFile("w") as listing:
            print(*names, file=listing, flush=True)
            command = [*compiler.command, "-shared", "-o", str(target), f"@{listing.name}", *flags]
            _run(command, cache.folder("objects"))
    except subprocess.CalledProcessError as error:
        log = error.stdout
        blamed = [name for name, path in objects.items() if path.name in log]
        for name in blamed:
            log = log.replace(objects[name].name, name)
        raise CompileError(dict.fromkeys(blamed or [""], log)) from None
    return binary


def _run(command: Sequence[str], folder: Path) -> None:
    subprocess.run(
        command,
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=True,
    )
