"""The files that make the op modules a package: its `__init__` and its reference namespace."""

from opwright_runtime import layout
from opwright_runtime.exports import EXPORTS

from ..formula.registry import Registry
from .operators import operators_module
from .rendering import banner, render, stem


def further_exports(registry: Registry) -> dict[str, str]:
    """The runtime's module for each name that a package exports besides its ops."""
    exports = EXPORTS if registry.catalogue.is_standard else {}
    return {name: module for module, names in exports.items() for name in names}


def public_ops(registry: Registry) -> list[str]:
    return sorted(name for name in (*registry.ops, *registry.aliases) if not name.startswith("_"))


def exported_names(registry: Registry) -> list[str]:
    others = [name for name in further_exports(registry) if not name.startswith("_")]
    return sorted([*public_ops(registry), *others, "reference", "show_config"])


def package_files(registry: Registry, digest: str | None) -> dict[str, str]:
    """`digest` is that of the package's C, if it has any."""
    catalogue = registry.catalogue
    ops = {name: stem(op.name) for name, op in (registry.ops | registry.aliases).items()}
    others = further_exports(registry)
    files = {
        "__init__.py": render(
            "init.py.j2",
            registry=registry,
            doc=catalogue.doc.strip() or f"The ops of {catalogue.package}.",
            digest=digest,
            ops=dict(sorted(ops.items())),
            others=others,
            exported=exported_names(registry),
        ),
        "reference.py": render("reference.py.j2", registry=registry, exported=public_ops(registry)),
        f"{layout.OPS}/__init__.py": f'"""{banner(registry)}"""\n',
        "py.typed": "",
    }
    if catalogue.is_standard:
        files["_operators.py"] = operators_module(registry)
    return {f"{catalogue.package}/{name}": text for name, text in files.items()}
