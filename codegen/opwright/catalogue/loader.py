"""From a catalogue's file to its frozen model and every fault outside its formulas."""

from pathlib import Path
from typing import Any

from ..diagnostics import CatalogueError, Diagnostic, quoted
from .entries import alias_nodes, read_entry
from .forms import BAD, Item
from .keys import CATALOGUE, FORMAT
from .model import STANDARD_PACKAGE, Catalogue, Entry
from .names import check_export, check_package, normal
from .source import MAX_BYTES, Node, Source, decode
from .syntax import parse
from .tree import check_op_count
from .values import scalar


def read_catalogue(path: Path, data: bytes | None = None) -> tuple[Catalogue, list[Diagnostic]]:
    """The entries that have no fault, and the faults of the rest.

    `data` is the file's content, if the caller has read it. Raises CatalogueError when no op can be
    read at all.
    """
    if data is None:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    source = decode(str(path), data)
    root = parse(source)
    _check_format(source, root)
    fields = CATALOGUE.read(source, root, "the catalogue")
    if fields is BAD or fields["ops"] is BAD:
        raise CatalogueError(source.faults)
    fields = {name: value for name, value in fields.items() if value is not BAD}
    ops: dict[str, Item] = fields["ops"]
    check_op_count(source, [item.key for item in ops.values()])
    if "package" in fields:
        check_package(source, root.value["package"][1])
    package = normal(fields.get("package", ""))
    constants: dict[str, Item] = fields.get("constants", {})
    misnamed = _check_exports(source, constants, ops)
    entries: dict[str, Entry] = {}
    faulty: set[str] = set()
    for name, (key, node) in ops.items():
        entry = read_entry(source, name, key, node, package == STANDARD_PACKAGE)
        if entry is None or name in misnamed:
            faulty.update([name], (normal(each.value) for each in alias_nodes(node)))
        else:
            entries[name] = entry
    catalogue = Catalogue(
        filename=path.name,
        package=package,
        doc=fields.get("doc", ""),
        version=fields.get("version"),
        # A constant with a fault stays defined, so that using it is no further fault.
        constants={name: 1 if value is BAD else value for name, (_, value) in constants.items()},
        entries=entries,
        faulty=frozenset(faulty - entries.keys()),
    )
    return catalogue, list(CatalogueError(source.faults).diagnostics)


def _check_format(source: Source, root: Node) -> None:
    """Refuses a newer format outright, since its other faults would not be faults."""
    if root.is_null and not root.damaged:
        hint = "start it with 'format: 1', 'package: NAME' and 'ops:'"
        raise source.refusal(source.at(root), "the catalogue is empty", hint)
    node = root.get("format")
    version: Any = scalar(source, node) if node and node.is_scalar else None
    if node is None or type(version) not in (int, float):
        return
    if version > FORMAT:
        message = f"format {node.value} is newer than this Opwright, which reads format {FORMAT}"
        raise CatalogueError([Diagnostic(source.at(node), message, "upgrade opwright")])
    if type(version) is int and version < FORMAT:
        source.report(node, f"there is no format {node.value}", f"write 'format: {FORMAT}'")


def _check_exports(source: Source, constants: dict[str, Item], ops: dict[str, Item]) -> set[str]:
    """Checks the names that share the package's namespace, and gives the ops with a bad one."""
    names = [(item.key, "an op", name) for name, item in ops.items()]
    names += [(item.key, "a constant", "") for item in constants.values()]
    names += [
        (each, "an alias", op) for op, item in ops.items() for each in alias_nodes(item.value)
    ]
    taken: dict[str, tuple[Node, str]] = {}
    misnamed = set()
    for node, noun, op in names:
        name = normal(node.value)
        if name in taken:
            other, other_noun = taken[name]
            first, second = sorted((other, node), key=lambda each: each.start)
            message = f"{quoted(name)} names both {other_noun} and {noun}"
            source.report(second, message, "rename one", first)
            misnamed.add(op)
        elif not check_export(source, node, noun):
            misnamed.add(op)
        taken.setdefault(name, (node, noun))
    return misnamed
