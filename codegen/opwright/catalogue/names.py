"""From a name that an author chose to the reason, if any, why it cannot be used."""

import keyword
import re
import sys
import unicodedata

from ..diagnostics import quoted
from .source import Node, Source

MAX_NAME_BYTES = 200  # names become parts of file names
FUNCTIONS = ("polyval", "size")  # called in formulas, but not ops

_RESERVED_OPS = {
    **dict.fromkeys(("reference", "show_config", "_ops"), "every generated package has that name"),
    **dict.fromkeys(FUNCTIONS, "it is part of the formula language"),
}
_NEEDED = ("opwright", "opwright_runtime", "hypothesis", "jinja2", "mpmath", "pytest", "yaml")
_FOLDERS = ("tests", "docs", "site")


def normal(name: str) -> str:
    """A name as Python reads it."""
    return unicodedata.normalize("NFKC", name)


def check_name(source: Source, node: Node, noun: str, reserved: str | None = None) -> bool:
    """Whether a name can be used. `reserved` is the caller's reason why it cannot."""
    name = normal(node.value)
    hint = "choose another name"
    if not (name.isidentifier() and node.value.isidentifier()):
        reason = "it is not a Python identifier"
        mended = re.sub(r"\W+", "_", name).strip("_")
        if "," in name:
            hint = "to list several names, put them in [...]"
        elif mended.isidentifier():
            hint = f"try {quoted(mended)}"
        else:
            hint = "use letters, digits and '_', and start with a letter"
    elif keyword.iskeyword(name):
        reason, hint = "it is a Python keyword", f"try '{name}_'"
    elif len(name.encode()) > MAX_NAME_BYTES:
        reason = f"it is longer than the limit of {MAX_NAME_BYTES} bytes"
    elif reserved:
        reason = reserved
    else:
        return True
    source.report(node, f"{quoted(node.value)} cannot name {noun}: {reason}", hint)
    return False


def check_export(source: Source, node: Node, noun: str) -> bool:
    """Checks the name of an op, an alias or a constant."""
    name = normal(node.value)
    if name.startswith("__") and name.endswith("__"):
        return check_name(source, node, noun, "Python reserves names like __this__")
    return check_name(source, node, noun, _RESERVED_OPS.get(name))


def check_package(source: Source, node: Node) -> None:
    name = normal(node.value)
    reserved = None
    if name == "numpy":
        reserved = "it would shadow NumPy"
    elif name.lower() in _FOLDERS:
        reserved = "a generated folder has that name"
    elif name in sys.stdlib_module_names or name.startswith("__"):
        reserved = "it would shadow a module of the standard library"
    elif name in _NEEDED:
        reserved = "it would shadow a package that Opwright needs"
    check_name(source, node, "the package", reserved)
