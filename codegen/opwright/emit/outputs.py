"""Gathers the text of every generated file, by its path in the output folder."""

from collections.abc import Mapping
from dataclasses import dataclass

from opwright_runtime import layout

from ..formula.fusion import Fusion
from ..formula.registry import Op, Registry
from . import package, pages, tests
from .kernels import KernelFile, identity_file, package_digest
from .modules import op_module
from .rendering import stem
from .stubs import op_stub, stub_files


@dataclass(frozen=True)
class OpOutput:
    files: Mapping[str, str]
    libraries: tuple[str, ...]
    stub: str  # its part of the package's stub


def c_path(op: Op) -> str:
    return f"{op.registry.catalogue.package}/{layout.NATIVE}/{stem(op.name)}.c"


def op_output(op: Op, fusion: Fusion) -> OpOutput:
    folder = op.registry.catalogue.package
    kernels = KernelFile(op, fusion) if fusion.variants or fusion.row_variants else None
    files = {f"{folder}/{layout.OPS}/{stem(op.name)}.py": op_module(op, fusion, kernels)}
    if kernels:
        files[c_path(op)] = kernels.text
    files |= tests.op_files(op) | pages.op_files(op)
    return OpOutput(files, kernels.libraries if kernels else (), op_stub(op))


def all_files(
    registry: Registry, outputs: Mapping[str, OpOutput], catalogue_path: str
) -> dict[str, str]:
    """`catalogue_path` leads from the generated tests to the catalogue."""
    files = {path: text for each in outputs.values() for path, text in each.files.items()}
    sources = {path: text for path, text in files.items() if path.endswith(".c")}
    digest = package_digest(sources) if sources else None
    if digest:
        files[f"{registry.catalogue.package}/{layout.IDENTITY}"] = identity_file(registry, digest)
    files |= tests.catalogue_files(registry, catalogue_path) | pages.catalogue_files(registry)
    files |= stub_files(registry, (outputs[name].stub for name in sorted(outputs)))
    return files | package.package_files(registry, digest)
