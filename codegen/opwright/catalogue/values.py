"""The forms of a catalogue's leaves: prose, code, numbers, and mappings of them by dtype."""

import math
import re
from collections.abc import Mapping
from typing import Any

from opwright_runtime import dtypes

from ..diagnostics import quoted
from .forms import BAD, SCALAR_TYPES, Deferred, Field, Form, Record, Schema, Word
from .model import Text
from .source import Locator, Node, Source
from .tree import QUOTE_IT

DTYPE_KEYS = tuple(dict.fromkeys((*dtypes.GROUPS, *dtypes.ALL)))
DTYPE_KEY = Word("dtype or group", DTYPE_KEYS)

_MAX_NUMBER_LENGTH = 1000  # Python refuses to print an integer of over 4,300 digits

_DIGITS = r"[0-9]++(?:_[0-9]++)*+"
_REAL = rf"(?:(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?[0-9]++)?|inf|nan)"
_NUMBER = re.compile(
    rf"(?P<int>[-+]?{_DIGITS})"
    r"|(?P<based>[-+]?0(?:x(?:_?[0-9a-fA-F])++|o(?:_?[0-7])++|b(?:_?[01])++))"
    rf"|(?P<float>[-+]?{_REAL})"
    r"|(?P<dotted>[-+]?\.(?:inf|Inf|INF|nan|NaN|NAN))"
    rf"|(?P<complex>\(?(?:[-+]?{_REAL} ?[-+] ?|[-+]?){_REAL}j\)?)"
)
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL", "None")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f]")
# A comment that reads as the rest of a sentence: "See issue #3" or "The # of bits."
_CUT = re.compile(r"(?<![.!?]) #(?:[^\s#]|[^\r\n]*\.[ \t]*(?:[\r\n]|\Z))")
_ASSIGNMENT = re.compile(r"[\w, ]+=(?!=)")


def scalar(source: Source, node: Node, *, unquote: bool = False) -> Any:
    """A scalar as YAML 1.2 reads it, with Python's spellings of numbers and None as well."""
    text = node.value
    if node.style and not unquote:
        return text
    if not node.style and text in _WORDS:
        return _WORDS[text]
    found = _NUMBER.fullmatch(text)
    if found is None:
        return text
    if len(text) > _MAX_NUMBER_LENGTH:
        message = f"this number is longer than the limit of {_MAX_NUMBER_LENGTH:,} characters"
        source.report(node, message, "write fewer digits")
        return BAD
    match found.lastgroup:
        case "int":
            return int(text)
        case "based":
            return int(text, 0)
        case "dotted":
            return float(text.replace(".", ""))
        case "complex":
            return complex(text.strip("()").replace(" ", ""))
    if math.isinf(float(text)) and "inf" not in text:
        source.report(node, f"{quoted(text)} is too large for float64", "write 'inf' for infinity")
        return BAD
    return float(text)


class Typed(Form):
    """A scalar that must be of certain Python types."""

    def __init__(self, expected: str, types: tuple[type, ...], schema: Schema) -> None:
        self.expected, self.types, self._schema = expected, types, schema

    def convert(self, source: Source, node: Node, what: str) -> Any:
        value = scalar(source, node)
        if value is BAD or type(value) in self.types:
            return value
        hint = "remove the quotes" if node.style in ("'", '"') else f"write {self.expected}"
        source.report(node, f"{what} must be {self.expected}, not {quoted(node.value)}", hint)
        return BAD

    def schema(self) -> Schema:
        return self._schema


FLAG = Typed("true or false", (bool,), {"type": "boolean"})
NUMBER = Typed(
    "a real number",
    (int, float),
    {"type": ["number", "string"], "pattern": r"^[-+]?(inf|nan|[0-9.][0-9a-fA-Fxo_.+-]*)$"},
)


class Data(Form):
    """A scalar, or nested lists of them. With `unquote`, a number in quotes is still a number."""

    kinds = (str, list)
    expected = "a number, a string, null or a list of them"

    def __init__(self, *, unquote: bool = False) -> None:
        self.unquote = unquote

    def convert(self, source: Source, node: Node, what: str) -> Any:
        if node.is_scalar:
            return scalar(source, node, unquote=self.unquote)
        items = [self.read(source, each, what) for each in node.value]
        return BAD if any(each is BAD for each in items) else items

    def schema(self) -> Schema:
        return {"type": [*SCALAR_TYPES, "null", "array"]}


DATA = Data()
ARRAY = Data(unquote=True)


class Verbatim(Form):
    """A scalar's text, even where YAML would read a number in it."""

    def convert(self, source: Source, node: Node, what: str) -> Any:
        text = node.value.strip()
        if not text:
            source.report(node, f"{what} is empty", f"write {self.expected} here")
        elif control := _CONTROL.search(text):
            source.report(
                Locator(source, node, text)(control.start(), 1),
                f"in double quotes, this escape stands for the control character {control[0]!r}",
                "use single quotes, or double the backslash",
            )
        else:
            return self.checked(source, node, text)
        return BAD

    def checked(self, source: Source, node: Node, text: str) -> Any:
        return text

    def schema(self) -> Schema:
        return {"type": SCALAR_TYPES}


class Prose(Verbatim):
    def checked(self, source: Source, node: Node, text: str) -> Any:
        if node.is_plain and _CUT.match(source.text, node.end):
            source.report(
                source.span(node.end + 1, node.end + 2),
                "YAML reads ' #' as the start of a comment, which cuts this prose short",
                f"{QUOTE_IT}; if it is a comment, put two spaces before it",
            )
            return BAD
        return text


class Code(Verbatim):
    expected = "source code"

    def checked(self, source: Source, node: Node, text: str) -> Any:
        return Text(text, Locator(source, node, text))


class Expression(Code):
    expected = "a formula"

    def checked(self, source: Source, node: Node, text: str) -> Any:
        if node.style != "|" and "\n" not in text and ";" not in text and _ASSIGNMENT.match(text):
            locate = Locator(source, node, text)
            if locate(0, 1).line != locate(len(text) - 1, 1).line:
                message = "YAML joins the lines of this formula into one"
                source.report(locate(0, len(text)), message, "put '|' after the key to keep them")
                return BAD
        return super().checked(source, node, text)


class ByDtype(Form):
    """One text, or a mapping from dtypes and groups to texts, read into `Cases`."""

    kinds = (str, dict)

    def __init__(self, case: Form) -> None:
        self.case = case
        self.expected = f"{case.expected}, or a mapping by dtype"

    def convert(self, source: Source, node: Node, what: str) -> Any:
        if node.is_scalar:
            cases = {"all": self.case.convert(source, node, what)}
        elif not node.value:
            source.report(node, f"{what} is empty", f"write {self.expected}")
            return BAD
        else:
            cases = {
                DTYPE_KEY.read(source, key, what): self.case.read(source, value, what)
                for key, value in node.value.values()
            }
        return BAD if BAD in cases or any(each is BAD for each in cases.values()) else cases

    def schema(self) -> Schema:
        return {"anyOf": [self.case.schema(), _by_dtype(self.case.schema())]}


def _by_dtype(case: Schema) -> Schema:
    return {
        "type": "object",
        "properties": {key: {} for key in DTYPE_KEYS},
        "patternProperties": {f"^({'|'.join(DTYPE_KEYS)})$": case},
        "additionalProperties": False,
    }


class Split(Form):
    """A record of `ByDtype` fields and lists, whose dtype keys may also stand outside the fields.

    `{c: {floating: a}}` and `{floating: {c: a}}` read alike. A lone scalar sets the `bare` field.
    """

    def __init__(self, fields: Mapping[str, Field], bare: str | None = None) -> None:
        self.fields, self.bare = fields, bare
        self.kinds = (dict, str) if bare else (dict,)
        self.expected = f"{'a formula or ' if bare else ''}a mapping of {', '.join(fields)}"
        self.inner = Record(fields)
        nested = Field(Deferred(self.inner), "")
        self.outer = Record({**fields, **dict.fromkeys(DTYPE_KEYS, nested)})

    def convert(self, source: Source, node: Node, what: str) -> Any:
        faults = len(source.faults)
        values = self._part(source, node, what, self.outer)
        merged = {name: value for name, value in values.items() if name in self.fields}
        for key, part in values.items():
            if key not in self.fields and part is not BAD:
                for name, value in self._part(source, part, what, self.inner).items():
                    self._merge(source, merged, key, name, value, part)
        return BAD if node.damaged or len(source.faults) > faults else merged

    def _part(self, source: Source, node: Node, what: str, record: Record) -> dict[str, Any]:
        if self.bare and node.is_scalar:
            return {self.bare: self.fields[self.bare].form.read(source, node, what)}
        values = record.read(source, node, what)
        return {} if values is BAD else dict(values)

    def _merge(
        self, source: Source, merged: dict[str, Any], key: str, name: str, value: Any, part: Node
    ) -> None:
        known = merged.get(name)
        if value is BAD or known is BAD:
            return
        if isinstance(value, tuple):
            merged[name] = tuple(dict.fromkeys((*(known or ()), *value)))
        elif list(value) != ["all"] or key in (known or {}):
            message = f"'{name}' is given by dtype both inside and outside '{key}'"
            source.report(part, message, "keep one of the two")
        else:
            merged[name] = {**(known or {}), key: value["all"]}

    def schema(self) -> Schema:
        bare = [{"type": SCALAR_TYPES}] if self.bare else []
        record = self.inner.schema()
        outer = _by_dtype({"anyOf": [*bare, record]})
        outer["properties"] |= record["properties"]
        return {"anyOf": [*bare, outer]}
