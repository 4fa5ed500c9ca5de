"""`init`, `schema` and `explain`, and the wheel of a project that `init` starts."""

import json
import os
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from importlib import metadata
from pathlib import Path

import jsonschema
import pytest
import yaml

from opwright import backend, requirements
from opwright.cli import main
from opwright.commands.init import package_name
from opwright.emit.explanation import explanation
from opwright.formula.registry import standard_registry

AWKWARD = str(Path(__file__).with_name("awkward.yaml"))


@pytest.mark.parametrize(
    ("folder", "package"),
    [
        ("My Physics-2", "my_physics_2"),
        ("3d", "my_3d"),
        ("Ångström", "angstrom"),
        ("物理", "my_ops"),
        ("_.hidden_", "hidden"),
        ("class", "my_class"),
        ("json", "my_json"),
        ("numpy", "my_numpy"),
        ("tests", "my_tests"),
        ("opwright-ops", "my_opwright_ops"),
    ],
)
def test_any_folder_gives_a_package_name(folder, package):
    assert package_name(folder) == package


def test_init_starts_a_sound_catalogue_with_its_schema(tmp_path, capsys):
    folder = tmp_path / "new" / "a b"
    assert main(["init", str(folder)]) == 0
    assert main(["check", str(folder / "ops.yaml")]) == 0
    text = (folder / "ops.yaml").read_text()
    schema = (folder / text.splitlines()[0].partition("$schema=")[2]).read_text()
    jsonschema.validate(yaml.safe_load(text), json.loads(schema))
    capsys.readouterr()
    assert main(["schema"]) == 0
    assert capsys.readouterr().out == schema


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "Makefile").write_text("mine")
    assert main(["init", str(tmp_path)]) == 0
    assert (tmp_path / "Makefile").read_text() == "mine"
    (tmp_path / "ops.yaml").write_text("mine")
    (tmp_path / "pyproject.toml").unlink()
    assert main(["init", str(tmp_path)]) == 1
    assert (tmp_path / "ops.yaml").read_text() == "mine"
    assert not (tmp_path / "pyproject.toml").exists()


def install_record(monkeypatch, folder, origin):
    """Has Opwright seem to be installed from `origin`."""
    folder.mkdir()
    if origin:
        (folder / "direct_url.json").write_text(json.dumps(origin))
    found = [metadata.PathDistribution(folder)]
    monkeypatch.setattr(metadata, "distributions", lambda name: found)


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        (None, requirements.PINNED),
        ({"url": "file:///no/longer/here.whl"}, requirements.PINNED),
        ({"url": Path(__file__).parent.as_uri()}, f"opwright @ {Path(__file__).parent.as_uri()}"),
        (
            {"url": "https://example.org/o.git", "vcs_info": {"vcs": "git", "commit_id": "ab12"}},
            "opwright @ git+https://example.org/o.git@ab12",
        ),
        (
            {"url": "file:///", "vcs_info": {"vcs": "git", "commit_id": "ab12"}},
            "opwright @ git+file://localhost/@ab12",
        ),
    ],
)
def test_a_project_never_asks_an_index_for_the_bare_name(tmp_path, monkeypatch, origin, expected):
    install_record(monkeypatch, tmp_path / "record", origin)
    assert main(["init", str(tmp_path)]) == 0
    project = tomllib.loads((tmp_path / "pyproject.toml").read_text())
    assert project["build-system"]["requires"] == [expected]
    assert "+" in requirements.PINNED


@pytest.fixture
def project(tmp_path, monkeypatch):
    assert main(["init", str(tmp_path / "gates")]) == 0
    monkeypatch.chdir(tmp_path / "gates")
    return tmp_path / "gates"


def test_the_wheel_of_an_sdist_runs_c_without_a_compiler(project, tmp_path, monkeypatch):
    with tarfile.open(tmp_path / backend.build_sdist(str(tmp_path))) as sdist:
        sdist.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path / "gates-0.1.0")
    name = backend.build_wheel(str(tmp_path))
    assert not name.endswith("-any.whl")
    with zipfile.ZipFile(tmp_path / name) as wheel:
        wheel.extractall(tmp_path / "site")
    described = (tmp_path / "site/gates-0.1.0.dist-info/METADATA").read_text()
    assert f"Requires-Dist: {requirements.PINNED}\n" in described
    output = subprocess.check_output(
        [sys.executable, "-c", "import gates; print(gates.swish(2.0, beta=0))"],
        cwd=tmp_path / "site",
        env=os.environ | {"PATH": "", "OPWRIGHT_KERNELS": "c"},
    )
    assert output == b"1.0\n"


def test_pip_is_told_where_to_find_a_missing_opwright(project, tmp_path, monkeypatch):
    monkeypatch.setattr(backend, "source_requirement", lambda: "opwright @ file:///wheel")
    monkeypatch.setattr(backend.sysconfig, "get_path", lambda name: str(tmp_path / "target"))
    for expected in ("opwright @ file:///wheel", requirements.PINNED):
        folder = tmp_path / backend.prepare_metadata_for_build_wheel(str(tmp_path))
        assert f"Requires-Dist: {expected}\n" in (folder / "METADATA").read_text()
        record = tmp_path / "target/opwright-1.dist-info"
        record.mkdir(parents=True, exist_ok=True)
        (record / "METADATA").write_text(f"Name: opwright\nVersion: {backend.__version__}\n")


def test_a_fault_stops_the_build_with_its_diagnostic(project, tmp_path):
    catalogue = project / "ops.yaml"
    catalogue.write_text(catalogue.read_text().replace("sigmoid(", "sigmod("))
    with pytest.raises(SystemExit, match=r"ops.yaml:\d+:\d+: error: unknown op 'sigmod'"):
        backend.build_wheel(str(tmp_path))


def test_explain_shows_a_fused_op(capsys):
    assert main(["explain", "lennard_jones", AWKWARD]) == 0
    output = capsys.readouterr().out
    for part in (
        "awkward.lennard_jones(r, epsilon, sigma=1.0, *, out=None)",
        "Inlined formula in float64:\n    t1 = sigma / r * ",
        "Gradient of epsilon (derived):\n    dout * (s6 - 1) * s6 * 4",
        "Fuses: into one loop for floating",
        "unsigned ow_lennard_jones__float32(",
    ):
        assert part in output


def test_every_standard_op_is_explained():
    texts = {name: explanation(op) for name, op in standard_registry().ops.items()}
    assert all("\nFuses: " in text for text in texts.values())
    assert "Inlined formula in float64:\n    sum(x) / size(x, axis)\n" in texts["mean"]


def test_explain_says_why_an_op_does_not_fuse(capsys):
    assert main(["explain", "bessel", AWKWARD]) == 0
    assert "Fuses: no, because 'bessel' has no C" in capsys.readouterr().out


def test_explain_finds_standard_ops_with_no_catalogue(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["explain", "clamp"]) == 0
    assert capsys.readouterr().out.startswith("opwright_ops.clip(")
    assert main(["explain", "sigmod"]) == 2
    assert "did you mean 'sigmoid'?" in capsys.readouterr().err
