"""Builds that are killed, short of disk or run at once, and caches that are damaged or old."""

import errno
import itertools
import os
import pwd
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

import pytest
from projects import DOUBLE, HEAD, SHIFT, Project, forked

import opwright
import opwright_ops as ow
from opwright import cache, compiler
from opwright.pipeline import generate
from opwright_runtime.config import config

# Other tests start the threads of JAX, which no child here uses.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork")

FILE_OPERATIONS = {"open", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.utime"}
KERNEL = "kernel: {c: factor() * x, numpy: 2 * x, headers: [factor.h]%s}\n    grad: none"
MONTHS_AGO = (time.time() - 60 * 24 * 3600,) * 2


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OPWRIGHT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def survives(step, function):
    """Runs the function in a process that is killed at its `step`th change to the disk."""

    def run():
        steps = itertools.count()

        def hook(event, arguments):
            reads = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if event not in FILE_OPERATIONS or reads or isinstance(arguments[0], int):
                return
            if event == "os.mkdir" and os.path.exists(arguments[0]):
                return
            if next(steps) == step:
                if event == "open" and arguments[2] & os.O_TRUNC:
                    Path(os.fsdecode(arguments[0])).write_bytes(b"half")
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(hook)
        function()
        return True

    return forked(run)


def tree(root):
    paths = (path for path in root.rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(root): path.is_file() and path.read_bytes() for path in paths}


def factors(root, package):
    """What `double` multiplies by, on each set of kernels of a package that can be imported."""

    ow.multiply(1.0, 1.0), ow.reference.multiply(1.0, 1.0)  # so that no child has to import them

    def call():
        sys.path.insert(0, str(root))
        try:
            module = import_module(package)
            return {float(module.double(1.0)), float(module.reference.double(1.0))}
        except ImportError as error:
            assert "opwright generate" in str(error) or error.name == package
        except AttributeError:
            assert module.__file__ is None  # an empty folder
        return set()

    return forked(call)


class Version:
    def __init__(self, project, factor, others="", package="mine", build=True):
        project.write(DOUBLE.replace("2 *", f"{factor} *") + others, HEAD.replace("mine", package))
        generated = generate(project.catalogue)
        self.writer = generated.writer(project.output)
        self.binaries = generated.compile(self.writer.sources(), config().isa) if build else {}
        shutil.rmtree(project.output, ignore_errors=True)
        self.write()
        self.tree = tree(project.output)

    def write(self):
        self.writer.write(self.binaries)


@pytest.mark.parametrize(
    ("before", "package", "after"),
    [
        (True, "mine", "old"),
        (True, "mine", "plain"),
        (True, "renamed", "killed"),
        (True, "renamed", "old"),
        (False, "renamed", "plain"),
    ],
)
def test_a_run_killed_anywhere_misleads_nobody_and_the_next_mends_it(
    project, before, package, after
):
    versions = {
        "old": Version(project, 2, SHIFT),
        "killed": Version(project, 3, SHIFT.replace("shift", "move"), package),
        "plain": Version(project, 5, build=False),
    }
    for step in itertools.count():
        shutil.rmtree(project.output)
        if before:
            versions["old"].write()
        if survives(step, versions["killed"].write):
            break
        for name in {"mine", package} if after != "old" else ():
            assert factors(project.output, name) in (set(), {2}, {3}), step
        versions[after].write()
        assert tree(project.output) == versions[after].tree, step
    assert step > 20
    assert tree(project.output) == versions["killed"].tree


def test_check_reports_a_run_that_was_cut_short(project, capsys):
    project.generate("--no-build")
    (project.output / "mine/.unfinished").touch()
    assert project.generate("--check") == 1
    assert "cut short: run `opwright generate`" in project.run("")


def test_runs_at_once_leave_one_version_whole(project):
    versions = [Version(project, 2, SHIFT), Version(project, 3), Version(project, 5, "", "renamed")]

    def race():
        children = []
        for version in versions:
            if not (child := os.fork()):
                try:
                    for _ in range(15):
                        version.write()
                    os._exit(0)
                finally:
                    os._exit(1)
            children.append(child)
        return [os.waitpid(child, 0)[1] for child in children]

    assert forked(race) == [0, 0, 0]
    assert tree(project.output) in [each.tree for each in versions]


def test_an_edit_within_one_second_is_not_hidden_by_bytecode(project, tmp_path, monkeypatch):
    versions = {factor: Version(project, factor, build=False) for factor in (2, 3, 5)}
    monkeypatch.setattr(sys, "pycache_prefix", str(tmp_path / "bytecode"))
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    for factor, version in [*versions.items()] * 2:
        version.write()
        assert factors(project.output, "mine") == {factor}


def loaded(project):
    """In a process of its own, so that every file is read again."""
    return forked(lambda: float(opwright.load(project.catalogue).double(1.0)))


def test_a_load_killed_anywhere_is_mended_by_the_next(project, own_cache):
    project.write(DOUBLE)
    stride = 1 if os.environ.get("OPWRIGHT_TEST_EFFORT") else 23
    for step in itertools.count(0, stride):
        shutil.rmtree(own_cache, ignore_errors=True)
        if survives(step, lambda: opwright.load(project.catalogue)):
            break
        assert loaded(project) == 2, step
        cache.tidy()
        assert os.listdir(own_cache / "scratch") == ["tidied"], step
    assert step > 50


def test_workers_end_with_a_killed_generator(project, own_cache):
    project.write("".join(DOUBLE.replace("double", f"op{i}") for i in range(30)))
    code = (
        "import os, sys, time; from opwright import cli, pipeline\n"
        "pipeline.compiler.cores = lambda: 2\n"
        "parent = os.getpid()\n"
        "pipeline._process_op = lambda *_: (os.kill(parent, 9), time.sleep(90))\n"
        "cli.main(['check', sys.argv[1]])"
    )
    # The pipe closes only when the last process that has it ends.
    command = [sys.executable, "-c", code, project.catalogue]
    assert subprocess.run(command, capture_output=True, timeout=60).returncode == -signal.SIGKILL


def test_ctrl_c_ends_the_workers_with_no_traceback(project):
    project.write("".join(DOUBLE.replace("double", f"op{i}") for i in range(30)))
    code = (
        "import os, signal, sys; from opwright import cli, pipeline\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "pipeline.compiler.cores = lambda: 2\n"
        "def interrupt(outcomes, *_):\n"
        "    list(outcomes)\n"
        "    os.killpg(0, signal.SIGINT)\n"
        "pipeline.progress = interrupt\n"
        "sys.exit(cli.main(['check', sys.argv[1]]))"
    )
    command = [sys.executable, "-c", code, project.catalogue]
    done = subprocess.run(command, capture_output=True, start_new_session=True)
    assert (done.returncode, done.stderr) == (130, b"")


@pytest.mark.parametrize(("cc", "warm"), [("gcc", False), ("clang", False), ("cc", True)])
def test_a_full_disk_is_named_and_never_blamed_on_an_op(
    project, own_cache, tmp_path, monkeypatch, cc, warm
):
    if not shutil.which(cc):
        pytest.skip(f"{cc} is not installed")
    monkeypatch.setenv("CC", cc)
    project.write(DOUBLE)
    if warm:
        project.generate("-o", str(tmp_path / "elsewhere"))

    def limited(size):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        try:
            generate(project.catalogue).write(project.output, only_isa=config().isa)
        except opwright.BuildError as error:
            return str(error)
        return ""

    if not warm:  # so that the compiler and the linker are reached
        assert "OPWRIGHT_CACHE_DIR" in forked(lambda: limited(100))
        generate(project.catalogue)
    for size in (100, 1000, 5000):
        said = forked(lambda size=size: limited(size))
        assert said.startswith("cannot write")
        assert ("with -o" if warm else "OPWRIGHT_CACHE_DIR") in said
        assert factors(project.output, "mine") == set()
    assert forked(lambda: limited(1 << 30)) == ""
    assert factors(project.output, "mine") == {2}


def test_a_disk_that_fills_at_any_step_of_a_load_is_named(project, own_cache):
    project.write(DOUBLE)
    assert loaded(project) == 2

    def failure(step):
        steps = itertools.count()

        def hook(event, arguments):
            writes = event == "open" and arguments[2] & os.O_CREAT
            if writes and str(own_cache) in str(arguments[0]) and next(steps) >= step:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        sys.addaudithook(hook)
        try:
            opwright.load(project.catalogue)
        except opwright.BuildError as error:
            return str(error)
        return ""

    for step in itertools.count():
        shutil.rmtree(own_cache / "packages")
        if not (said := forked(lambda step=step: failure(step))):
            break
        assert "No space left on device): delete it or make room" in said, step
    assert step > 10


@pytest.mark.parametrize("ending", ["kill -9 $$", "echo Killed signal terminated program cc1"])
def test_a_killed_compiler_is_not_blamed_on_an_op(project, tmp_path, monkeypatch, capsys, ending):
    script = tmp_path / "cc.sh"
    script.write_text(f'case "$*" in *double.c*) {ending}; exit 1;; esac\nexec cc "$@"\n')
    monkeypatch.setenv("CC", f"sh {shlex.quote(str(script))}")
    project.write(DOUBLE)
    assert project.generate() == 1
    assert "the C compiler was killed: is memory short?" in capsys.readouterr().err


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: data.replace(b"2", b"3")],
    ids=["emptied", "truncated", "altered"],
)
def test_a_damaged_cache_is_mended(project, own_cache, damage):
    project.write(DOUBLE)
    assert loaded(project) == 2
    for patterns in (["*.pyc"], ["*.so"], ["*.py", "*.so", "binaries/*"], ["*"]):
        paths = [path for each in patterns for path in own_cache.rglob(each) if path.is_file()]
        assert paths
        for path in paths:
            path.write_bytes(damage(path.read_bytes()))
        assert loaded(project) == 2, patterns


def test_an_unchanged_catalogue_loads_without_the_generator(project):
    opwright.load(project.catalogue).double(1.0)
    code = "import opwright, sys; opwright.load(sys.argv[1]); sys.exit('yaml' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, project.catalogue], check=True)


def test_a_change_to_a_system_header_is_seen(project, tmp_path, monkeypatch):
    system = tmp_path / "include"
    system.mkdir()
    monkeypatch.setenv("C_INCLUDE_PATH", str(system))
    project.write(DOUBLE.replace("formula: 2 * x", KERNEL % ""))
    (system / "factor.h").write_text("#define INNER <inner.h>\n#include INNER\n")
    for factor in (2, 3):
        (system / "inner.h").write_text(f"#define factor() {factor}\n")
        assert loaded(project) == factor
    project.catalogue.with_name("factor.h").write_text("#define factor() 7\n")
    assert loaded(project) == 7


def test_a_change_to_a_runtime_header_is_seen(project, tmp_path, monkeypatch):
    include = shutil.copytree(compiler.INCLUDE, tmp_path / "include")
    monkeypatch.setattr(compiler, "INCLUDE", include)
    project.write(
        DOUBLE.replace("formula: 2 * x", KERNEL.replace(", headers: [factor.h]", "") % "")
    )
    header = include / "opwright/kernel.h"
    original = header.read_text()
    for factor in (2, 3):
        header.write_text(f"{original}\n#define factor() {factor}\n")
        assert loaded(project) == factor


def test_a_change_to_a_static_library_is_seen(project, tmp_path, monkeypatch):
    monkeypatch.setenv("LDFLAGS", f"-L{tmp_path}")
    project.write(DOUBLE.replace("formula: 2 * x", KERNEL % ", libraries: [factor]"))
    project.catalogue.with_name("factor.h").write_text("double factor(void);\n")
    for factor in (2, 3):
        (tmp_path / "factor.c").write_text(f"double factor(void) {{ return {factor}; }}\n")
        subprocess.run(["cc", "-fPIC", "-c", "factor.c"], cwd=tmp_path, check=True)
        subprocess.run(["ar", "rcs", "libfactor.a", "factor.o"], cwd=tmp_path, check=True)
        assert loaded(project) == factor


def test_what_is_unused_for_a_month_is_dropped_unless_a_process_has_it(project, own_cache):
    def entries():
        return {path for path in own_cache.glob("*/*") if path.parent.name != "scratch"}

    project.write(DOUBLE.replace("2 *", "3 *"))
    assert loaded(project) == 3
    project.write(DOUBLE)
    running = opwright.load(project.catalogue)
    notes = own_cache / "packages/notes.txt"
    notes.touch()
    for path in own_cache.glob("*/*"):
        os.utime(path, MONTHS_AGO)
    before = entries()
    generate(project.catalogue)
    (used,) = own_cache.glob("ops/*")
    assert entries() == {notes, used, Path(running.__file__).parents[1]} < before
    assert running.double(1.0) == 2

    os.utime(used, MONTHS_AGO)
    cache.tidy()  # not again on the same day
    assert used.exists()


def test_the_cache_is_private(project, own_cache, capsys):
    (own_cache / "ops").mkdir(parents=True)
    (own_cache / "ops").chmod(0o755)
    own_cache.chmod(0o755)
    assert project.generate("--no-build") == 0
    assert {path.stat().st_mode & 0o777 for path in own_cache.iterdir()} == {0o700}
    for folder, mode, said in [
        (own_cache, 0o777, "others can write"),
        (own_cache / "ops", 0o770, "others can write"),
        (own_cache / "ops", 0o500, "read-only"),
    ]:
        folder.chmod(mode)
        assert project.generate("--no-build") == 1
        error = capsys.readouterr().err
        assert said in error
        assert "set OPWRIGHT_CACHE_DIR" in error
        folder.chmod(0o700)


def test_the_cache_needs_a_home_folder_only_if_its_path_does(tmp_path, own_cache, monkeypatch):
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)  # as in a container run under any id
    assert cache.folder("ops") == own_cache / "ops"
    monkeypatch.setenv("OPWRIGHT_CACHE_DIR", "~/mine")
    with pytest.raises(opwright.BuildError, match=r"no home folder.*set OPWRIGHT_CACHE_DIR"):
        cache.folder("ops")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cache.folder("ops") == tmp_path / "mine/ops"


def test_load_without_a_compiler_says_how_to_run_on_numpy(project, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(opwright.BuildError, match="set OPWRIGHT_KERNELS=numpy"):
        opwright.load(project.catalogue)
    code = "import opwright, sys; sys.exit(int(opwright.load(sys.argv[1]).double(21.0)))"
    environment = os.environ | {"OPWRIGHT_KERNELS": "numpy"}
    done = subprocess.run([sys.executable, "-c", code, project.catalogue], env=environment)
    assert done.returncode == 42


@pytest.mark.parametrize(
    ("command", "body", "status", "said"),
    [
        (["explain", "double"], "formula: 2 * x", 0, rb"Twice \u03c3"),
        (["check"], "formula: σ * x", 1, rb"unknown name '\u03c3'"),
        (["generate"], "kernel: {numpy: x, c: 'x +* σ'}\n    grad: none", 1, b"does not compile"),
    ],
)
def test_messages_print_in_an_ascii_locale(tmp_path, command, body, status, said):
    catalogue = tmp_path / "ops é.yaml"
    text = HEAD + DOUBLE.replace("Twice", "Twice σ").replace("formula: 2 * x", body)
    catalogue.write_text(text, "utf-8")
    plain = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    arguments = [sys.executable, "-m", "opwright", *command, catalogue]
    done = subprocess.run(arguments, env=os.environ | plain, capture_output=True)
    assert b"Traceback" not in done.stderr
    assert done.returncode == status
    assert said in done.stdout + done.stderr
