"""Builds a copy of the tree under gcc's AddressSanitizer and UBSan, and runs the tests in it.

make sanitize                                      every instruction set that this CPU runs
OPWRIGHT_ISA=avx2 make sanitize ARGS='-k softmax'  one of them; the arguments go to pytest
"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from opwright_runtime import _core

ROOT = Path(__file__).resolve().parents[1]
COPY = ROOT / "build" / "sanitize"
FOLDERS = ("codegen", "runtime", "tests", "examples")
FILES = ("ops.yaml", "pyproject.toml", "setup.py", "README.md")
FLAGS = "-O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all"
HAND_WRITTEN = (
    "test_core*.py",
    "test_odd_arrays.py",
    "test_processes.py",
    "test_rows*.py",
    "test_structural.py",
    "test_tape.py",
    "test_tape_writes.py",
    "test_tensor.py",
    "test_transforms.py",
)
GENERATE = """
import os, pathlib, opwright.pipeline, opwright_runtime._core as core
assert b"__asan_" in pathlib.Path(core.__file__).read_bytes(), f"{core.__file__} is not sanitized"
generated = opwright.pipeline.generate(pathlib.Path("ops.yaml"))
generated.write(pathlib.Path("generated"), only_isa=os.environ["OPWRIGHT_ISA"])
"""


def copy_sources() -> None:
    """Files keep their times, so that setuptools can tell what has changed."""
    for name in FOLDERS:
        shutil.rmtree(COPY / name, ignore_errors=True)
        skipped = shutil.ignore_patterns("*.so", "__pycache__")
        shutil.copytree(ROOT / name, COPY / name, symlinks=True, ignore=skipped)
    for name in FILES:
        shutil.copy2(ROOT / name, COPY / name)


def preloaded() -> str:
    """Python is not sanitized, so ASan must be loaded first, with the C++ library that it wraps."""
    compiler = shlex.split(os.environ.get("CC") or "gcc")
    return " ".join(
        subprocess.check_output([*compiler, f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so.6")
    )


def python(arguments: list[str], **settings: str) -> None:
    environment = os.environ | {
        "CFLAGS": FLAGS,
        "PYTHONPATH": os.pathsep.join(str(COPY / n) for n in ("codegen", "runtime", "generated")),
        # Python frees little at exit, so leaks are left to tests/test_leaks.py.
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }
    done = subprocess.run([sys.executable, *arguments], cwd=COPY, env=environment | settings)
    if done.returncode:
        sys.exit(f"the sanitized run failed, with status {done.returncode}")


def main() -> None:
    copy_sources()
    python(["setup.py", "--quiet", "build_ext", "--inplace"])
    tests = [str(path) for pattern in HAND_WRITTEN for path in (COPY / "tests").glob(pattern)]
    tests.append("generated/tests")
    # A report ends the process, and would be lost if pytest were capturing the descriptor.
    pytest = ["-m", "pytest", "-q", "--capture=sys", "-o", f"testpaths={shlex.join(tests)}"]
    for isa in os.environ.get("OPWRIGHT_ISA", "").split() or _core.supported_isas():
        print(f"sanitizing {isa}", flush=True)
        settings = {"OPWRIGHT_ISA": isa, "OPWRIGHT_KERNELS": "c", "LD_PRELOAD": preloaded()}
        python(["-c", GENERATE], **settings)
        python([*pytest, *sys.argv[1:]], PYTHONMALLOC="malloc", **settings)


if __name__ == "__main__":
    main()
