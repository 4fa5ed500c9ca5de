"""From a catalogue's file to checked ops, their generated files and their binaries."""

import json
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path

from opwright_runtime import layout

from . import cache, compiler
from .catalogue.loader import read_catalogue
from .catalogue.model import Kernel
from .checks import check_structure, check_types, own_faults
from .diagnostics import CatalogueError, Diagnostic
from .emit.outputs import OpOutput, all_files, c_path, op_output
from .errors import BuildError, CompileError
from .formula.nodes import MAX_DEPTH, walk
from .formula.registry import STANDARD_CATALOGUE, Op, Registry
from .formula.syntax import BUILT_IN, ROW_OPS
from .oracle.gradients import check_gradients
from .progress import progress
from .writer import Changes, Writer

_OPS_WORTH_A_FORK = 24
_FRAMES_PER_LEVEL = 12


@dataclass(frozen=True)
class Generated:
    """Everything that a catalogue comes to, not yet written."""

    path: Path
    registry: Registry
    outputs: Mapping[str, OpOutput]

    def writer(self, root: Path) -> Writer:
        catalogue = self.registry.catalogue
        way = Path(os.path.relpath(self.path.parent.resolve(), root.resolve() / "tests"))
        files = all_files(self.registry, self.outputs, (way / self.path.name).as_posix())
        return Writer(root, catalogue.package, catalogue.filename, files)

    def write(self, root: Path, build: bool = True, only_isa: str | None = None) -> Changes:
        """Compiles first, so that a compiler error too leaves the last good output whole."""
        writer = self.writer(root)
        return writer.write(self.compile(writer.sources(), only_isa) if build else {})

    @property
    def libraries(self) -> list[str]:
        return sorted({name for each in self.outputs.values() for name in each.libraries})

    def compile(self, sources: Mapping[str, str], only_isa: str | None) -> dict[str, bytes]:
        if not sources:
            return {}
        try:
            return compiler.build(sources, self.libraries, self.path.parent, only_isa)
        except CompileError as error:
            raise self._blame(error) from None

    def _blame(self, error: CompileError) -> Exception:
        """An error in a kernel's C shows in each op that inlines it: name the kernel alone."""
        ops = self.registry.ops.values()
        if link := error.logs.get(""):  # the linker names a library that it cannot find
            libraries = {op: self.outputs[op.name].libraries for op in ops}
            logs = {op: link for op in ops if any(f"-l{name}" in link for name in libraries[op])}
        elif Path(layout.IDENTITY).name in error.logs:  # it has no op's C in it
            logs = {}
        else:
            logs = {op: log for op in ops if (log := error.logs.get(Path(c_path(op)).name))}
        said = next(iter(error.logs.values()))[:4000].rstrip()
        if not logs:
            remedy = "check CC, CFLAGS and LDFLAGS"
            return BuildError(f"the C compiler fails whatever the op: {remedy}. It says:\n{said}")
        own = {op: log for op, log in logs.items() if isinstance(op.entry.body, Kernel)}
        if not own:
            names = ", ".join(f"'{op.name}'" for op in logs)
            return BuildError(f"the C compiler failed on {names}:\n{said}")
        return CatalogueError(
            Diagnostic(
                op.entry.at("kernel.c"),
                f"the C of '{op.name}' does not compile",
                "the compiler says:",
                log=tuple(log.splitlines()[:12]),
            )
            for op, log in own.items()
        )


def check(path: Path) -> Registry:
    """Raises CatalogueError with every fault in a catalogue. It writes nothing."""
    registry, faults, sound = _read(path, None)
    faults += [each for found, _ in _process(list(sound), emit=False, fork=True) for each in found]
    if faults:
        raise CatalogueError(faults)
    return registry


def generate(path: Path, data: bytes | None = None, fork: bool = True) -> Generated:
    """Checks and renders the ops that have changed, and takes the rest from the cache."""
    registry, faults, sound = _read(path, data)
    cache.tidy()
    store = cache.folder("ops") / f"{cache.digest(os.fsencode(path.resolve()))}.json"
    known = json.loads(cache.read(store) or "{}")
    keys = _fingerprints(registry, sound)
    changed = [op for op in sound if keys[op] not in known]
    for op, (found, output) in zip(changed, _process(changed, emit=True, fork=fork), strict=True):
        faults += found
        if output:
            known[keys[op]] = [output.files, output.libraries, output.stub]
    if changed:
        current = {key: known[key] for key in keys.values() if key in known}
        cache.write(store, json.dumps(current).encode())
    if faults:
        raise CatalogueError(faults)
    return Generated(path, registry, {op.name: OpOutput(*known[keys[op]]) for op in sound})


def _read(path: Path, data: bytes | None) -> tuple[Registry, list[Diagnostic], dict[Op, set[Op]]]:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 1000 + _FRAMES_PER_LEVEL * MAX_DEPTH))
    catalogue, faults = read_catalogue(path, data)
    registry = Registry(catalogue)
    found, sound = check_structure(registry)
    return registry, faults + found, sound


def _fingerprints(registry: Registry, mentions: Mapping[Op, set[Op]]) -> dict[Op, str]:
    """For each op, a hash of all that its checks and its files depend on."""
    catalogue = registry.catalogue
    own = {op: cache.digest(ascii(op.entry)) for op in mentions}
    # Gradients and row kernels are built from these, whether or not an entry mentions them.
    implied = [op for op in mentions if op.is_standard and op.name in BUILT_IN | ROW_OPS]
    shared = cache.digest(
        *sorted(own[each] for each in walk(implied, lambda op: op.callees)),
        cache.generator_digest(),
        b"" if catalogue.is_standard else STANDARD_CATALOGUE.read_bytes(),
        ascii([catalogue.filename, catalogue.package, catalogue.constants]),
    )
    return {
        op: cache.digest(shared, own[op], *sorted(own[e] for e in walk([op], mentions.__getitem__)))
        for op in mentions
    }


_Outcome = tuple[Sequence[Diagnostic], OpOutput | None]
_FORKED: list[Op] = []  # what the workers inherit, since an Op cannot be pickled


def _process(ops: Sequence[Op], emit: bool, fork: bool) -> Iterator[_Outcome]:
    if not fork or len(ops) < _OPS_WORTH_A_FORK or compiler.cores() == 1:
        yield from progress((_process_op(op, emit) for op in ops), len(ops), "checking")
        return
    _FORKED[:] = ops
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(compiler.cores(), context, _end_with_parent)
    try:
        chunk = len(ops) // 200 + 1
        outcomes = pool.map(_process_forked, range(len(ops)), [emit] * len(ops), chunksize=chunk)
        yield from progress(outcomes, len(ops), "checking")
    except BrokenProcessPool:
        raise BuildError("a process that was checking ops died: is memory short?") from None
    finally:
        pool.shutdown(cancel_futures=True)
        _FORKED.clear()


def _end_with_parent() -> None:
    """A worker whose parent is killed would otherwise wait for more work for ever."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # on Ctrl-C, with no traceback

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def _process_forked(index: int, emit: bool) -> _Outcome:
    return _process_op(_FORKED[index], emit)


def _process_op(op: Op, emit: bool) -> _Outcome:
    try:
        fusion = check_types(op)
        faults = check_gradients(op)
    except CatalogueError as error:
        return own_faults(op, error.diagnostics), None
    return faults, op_output(op, fusion) if emit and not faults else None
