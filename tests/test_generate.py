"""`opwright generate` and `opwright.load` on a user's catalogue: what is written and refused."""

import os
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
from projects import DOUBLE, HEAD, SHIFT, Project

import opwright
from opwright.cli import main


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "my project")


def test_the_package_runs_on_c_without_the_generator(project):
    assert project.generate() == 0
    output = project.run(
        "mine.show_config(); print(mine.double([1.5]), mine.reference.shift(127))\n"
        "print({'opwright', 'yaml', 'jinja2', 'mpmath'} & set(sys.modules))"
    )
    assert output.startswith("kernels: c\n")
    assert output.endswith("[3.] -128\nset()\n")


def test_the_environment_chooses_kernels_isa_and_threads(project):
    project.generate()
    show = "mine.show_config(); print(mine.double(2.0))"
    assert "kernels: numpy" in project.run(show, OPWRIGHT_KERNELS="numpy")
    output = project.run(show, OPWRIGHT_ISA="baseline", OPWRIGHT_NUM_THREADS="1")
    assert "isa: baseline\nthreads: 1\n" in output
    assert output.endswith("4.0\n")
    for variable in ("OPWRIGHT_KERNELS", "OPWRIGHT_ISA", "OPWRIGHT_NUM_THREADS"):
        assert f"ImportError: {variable} is 'fast'" in project.run("", **{variable: "fast"})


def test_output_is_the_same_in_any_folder_process_and_order_of_hashing(project, tmp_path):
    other = Project(tmp_path / "elsewhere")
    project.generate("--no-build")
    command = [sys.executable, "-m", "opwright", "generate", "--no-build"]
    environment = os.environ | {"PYTHONHASHSEED": "7", "LC_ALL": "C"}
    subprocess.run(command, cwd=other.catalogue.parent, env=environment, check=True)
    assert project.files() == other.files()


def test_only_what_changed_is_written(project):
    project.generate()
    before = project.times()
    project.generate()
    assert project.times() == before
    project.write("  # A comment moves every line.\n" + DOUBLE.replace("2 *", "3 *") + SHIFT)
    project.generate()
    changed = {name for name, time in project.times().items() if time != before[name]}
    assert {"mine/_c/double.c", "mine/_ops/double.py", "docs/double.md"} <= changed
    assert not any("shift" in name for name in changed)
    assert project.run("print(mine.double(2.0))") == "6.0\n"


def test_an_edit_reaches_the_ops_that_inline_it(project):
    caller = DOUBLE.replace("double:", "caller:").replace("2 * x", "double(x) + 1")
    project.write(DOUBLE + caller)
    project.generate()
    project.write(DOUBLE.replace("2 *", "5 *") + caller)
    project.generate()
    assert project.run("print(mine.caller(1.0), mine.reference.caller(1.0))") == "6.0 6.0\n"


def test_a_removed_op_or_a_renamed_package_loses_its_files_and_no_others(project):
    project.generate()
    mine = ["docs/notes.md", "tests/test_shift_by_hand.py"]
    for name in mine:
        (project.output / name).write_bytes(project.files()["tests/test_shift.py"])
    project.write(DOUBLE)
    project.generate()
    assert [name for name in project.files() if "shift" in name] == mine[1:]
    project.write(DOUBLE, HEAD.replace("mine", "renamed"))
    project.generate()
    assert not (project.output / "mine").exists()
    assert set(mine) <= set(project.files())


def test_a_file_of_the_users_is_never_overwritten(project, capsys):
    (project.output / "docs").mkdir(parents=True)
    (project.output / "docs/double.md").write_text("my notes")
    assert project.generate("--no-build") == 1
    assert "double.md" in capsys.readouterr().err
    assert project.files() == {"docs/double.md": b"my notes"}


def test_check_reports_drift_and_writes_nothing(project, capsys):
    assert project.generate("--check") == 1
    assert not project.output.exists()
    project.generate("--no-build")
    assert project.generate("--check") == 0
    (project.output / "mine/_ops/shift.py").write_text("edited")
    capsys.readouterr()
    assert project.generate("--check") == 1
    assert "shift.py is out of date" in capsys.readouterr().err
    project.generate("--no-build")
    assert project.generate("--check") == 0


def test_a_fault_leaves_the_last_output_whole(project, capsys):
    project.generate()
    before = project.files()
    project.write(DOUBLE.replace("2 * x", "2 * y"))
    assert project.generate() == 1
    assert "ops.yaml:8:18: error: unknown name 'y'" in capsys.readouterr().err
    assert project.files() == before


@pytest.mark.parametrize(
    ("kernel", "said"),
    [
        ("c: x +* 2", "broken.c:"),
        ("c: no_such_function(x)", "no_such_function"),
        ("c: x, headers: [no_such.h]", "no_such.h"),
        ("c: x, libraries: [no_such]", "no_such"),
    ],
)
def test_a_compiler_error_names_the_entry_and_changes_nothing(project, capsys, kernel, said):
    project.generate()
    before = project.files()
    body = f"kernel: {{numpy: x, {kernel}}}\n    grad: none"
    broken = f"  broken:\n    doc: No.\n    inputs: [x]\n    {body}\n"
    project.write(broken + DOUBLE.replace("2 * x", "broken(x)"))
    assert project.generate() == 1
    error = capsys.readouterr().err
    assert "ops.yaml:7:" in error
    assert "the C of 'broken' does not compile" in error
    assert said in error.partition("the compiler says:\n")[2]
    assert "'double'" not in error
    assert "scratch" not in error
    assert project.files() == before


@pytest.mark.parametrize(
    ("variable", "value", "said"),
    [
        ("CFLAGS", "-fno-such-flag", "check CC, CFLAGS and LDFLAGS"),
        ("LDFLAGS", "-lno_such", "check CC, CFLAGS and LDFLAGS"),
        *((each, "it's", f"cannot read {each}") for each in ("CC", "CFLAGS", "LDFLAGS")),
    ],
)
def test_a_wrong_flag_is_not_blamed_on_an_op(project, monkeypatch, capsys, variable, value, said):
    project.write(DOUBLE.replace("formula: 2 * x", "kernel: {c: x, numpy: x}\n    grad: none"))
    monkeypatch.setenv(variable, value)
    assert project.generate() == 1
    assert said in capsys.readouterr().err


def test_the_compiler_and_its_flags_may_be_relative_paths(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my-cc").write_text('#!/bin/sh\nexec cc "$@"\n')
    (tmp_path / "my-cc").chmod(0o755)
    (tmp_path / "vendor").mkdir()
    (tmp_path / "factor.h").write_text("#error this one is on no include path\n")
    monkeypatch.setenv("CC", "./my-cc")
    monkeypatch.setenv("CFLAGS", "-Ivendor")
    kernel = "kernel: {c: FACTOR * x, numpy: 2 * x, headers: [factor.h]}\n    grad: none"
    project.write(DOUBLE.replace("formula: 2 * x", kernel))
    for factor in (2, 3):
        (tmp_path / "vendor/factor.h").write_text(f"#define FACTOR {factor}\n")
        assert opwright.load(project.catalogue).double(1.0) == factor


def test_a_binary_does_not_depend_on_where_it_was_compiled(project, tmp_path, monkeypatch):
    project.write(DOUBLE)
    built = []
    for name in ("one", "another"):
        monkeypatch.setenv("OPWRIGHT_CACHE_DIR", str(tmp_path / name))
        assert project.generate() == 0
        built.append(project.files())
    assert built[0] == built[1]


def test_a_module_that_a_kernel_lacks_is_named(project):
    kernel = "kernel: {numpy: x, imports: no_such}\n    reference: x\n    grad: none"
    project.write(DOUBLE.replace("formula: 2 * x", kernel))
    command = [sys.executable, "-m", "opwright", "accuracy", project.catalogue]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "opwright: error: No module named 'no_such'\n")


def test_a_branch_that_is_never_taken_may_ask_a_number_for_its_dtype(project):
    formula = "astype(x, (1).dtype) if p and False else 2 * x\n    params: {p: true}"
    project.write(DOUBLE.replace("2 * x", formula))
    assert opwright.load(project.catalogue).reference.double(4.0) == 8


def test_no_build_needs_no_compiler_and_drops_a_stale_binary(project, monkeypatch, capsys):
    project.generate()
    project.generate("--no-build")
    assert "kernels: c" in project.run("mine.show_config()")
    monkeypatch.setenv("CC", "no-such-compiler")
    project.write(DOUBLE.replace("2 *", "3 *"))
    assert project.generate() == 1
    assert "install gcc or clang" in capsys.readouterr().err
    assert project.generate("--no-build") == 0
    output = project.run("mine.show_config(); print(mine.double(1.0))")
    assert output.startswith("kernels: numpy")
    assert output.endswith("3.0\n")
    assert "is not compiled" in project.run("", OPWRIGHT_KERNELS="c")


def test_a_stale_binary_is_an_import_error_with_the_remedy(project):
    project.generate()
    binaries = {name: data for name, data in project.files().items() if name.endswith(".so")}
    project.write(DOUBLE.replace("2 *", "3 *"))
    project.generate()
    for name, data in binaries.items():
        (project.output / name).write_bytes(data)
    assert "is stale, built from other sources: run `opwright generate`" in project.run("")
    project.generate()
    assert project.run("print(mine.double(1.0))") == "3.0\n"


@pytest.mark.parametrize("kept", [0, 40, 100, 1000, 5000, 9000])
def test_a_truncated_binary_is_an_import_error_with_the_remedy(project, kept):
    project.generate()
    for path in project.output.rglob("*.so"):
        os.truncate(path, kept)
    assert re.search("ImportError: .*mine.*: run `opwright generate`", project.run(""))
    project.generate()
    assert project.run("print(mine.double(1.0))") == "2.0\n"


def test_wrong_usage(project, capsys):
    assert main(["check", str(project.output / "none.yaml")]) == 2
    assert main(["test", str(project.catalogue), "--op", "duble"]) == 2
    assert "did you mean 'double'?" in capsys.readouterr().err


def test_load_sees_each_edit_and_earlier_modules_keep_working(project):
    first = opwright.load(project.catalogue)
    assert opwright.load(project.catalogue) is first
    project.write(DOUBLE.replace("2 *", "3 *"))
    second = opwright.load(project.catalogue)
    assert (first.double(1.0), second.double(1.0), first.shift(1)) == (2, 3, 2)
    assert pickle.loads(pickle.dumps(first.double)) is first.double
    assert not project.output.exists()
    project.write(DOUBLE.replace("2 * x", "y"))
    with pytest.raises(opwright.CatalogueError, match="unknown name 'y'"):
        opwright.load(project.catalogue)


def test_a_header_keeps_macros_that_the_vector_math_has_too(project):
    text = "exp(F(ABS(x)) * BITS)"
    kernel = f"kernel: {{c: {text}, numpy: np.exp(-2 * abs(x)), headers: [mine.h]}}\n    grad: none"
    project.write(DOUBLE.replace("formula: 2 * x", kernel))
    macros = ["F(x) (-(x))", "ABS(x) ((x) < 0 ? -(x) : (x))", "BITS 2", "real long", "INF 1e9"]
    project.catalogue.with_name("mine.h").write_text("".join(f"#define {m}\n" for m in macros))
    assert opwright.load(project.catalogue).double(-0.5) == pytest.approx(np.exp(-1))


@pytest.mark.parametrize("name", ["line", "lane", "n", "t0"])
def test_a_kernels_names_are_never_those_of_the_loop(project, name, capsys):
    kernel = f"kernel: {{c: x * {name}, numpy: 3 * x, headers: [mine.h]}}\n    grad: none"
    total = SHIFT.replace("int8", "float64").replace("x + 1", "sum(double(x + 1), axis=-1)")
    project.write(DOUBLE.replace("formula: 2 * x", kernel) + total)
    project.catalogue.with_name("mine.h").write_text(f"static const double {name} = 3;\n")
    assert opwright.load(project.catalogue).shift(np.zeros((3, 32))).tolist() == [96] * 3
    project.write(DOUBLE.replace("formula: 2 * x", kernel.replace(", headers: [mine.h]", "")))
    assert project.generate() == 1
    assert "the C of 'double' does not compile" in capsys.readouterr().err


def test_load_sees_an_edit_of_a_header(project):
    kernel = "kernel: {c: factor() * x, numpy: 2 * x, headers: [factor.h]}\n    grad: none"
    project.write(DOUBLE.replace("formula: 2 * x", kernel))
    for factor in (2, 3):
        header = f"static inline double factor(void) {{ return {factor}; }}\n"
        project.catalogue.with_name("factor.h").write_text(header)
        assert opwright.load(project.catalogue).double(np.ones(1)) == factor


def test_two_processes_load_at_once(project, tmp_path):
    code = f"import opwright; print(opwright.load({str(project.catalogue)!r}).double(4.0))"
    environment = os.environ | {"OPWRIGHT_CACHE_DIR": str(tmp_path / "cache")}
    start = [sys.executable, "-c", code]
    both = [subprocess.Popen(start, env=environment, stdout=subprocess.PIPE) for _ in range(2)]
    assert [each.communicate()[0] for each in both] == [b"8.0\n", b"8.0\n"]
    assert (tmp_path / "cache").stat().st_mode & 0o777 == 0o700
