"""From a catalogue's bytes to its text, and from a place in that text to a span or a fault."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from yaml.reader import Reader, ReaderError

from ..diagnostics import CatalogueError, Diagnostic, SourceFile, Span

MAX_BYTES = 16 * 2**20
MAX_FAULTS = 20_000

_BREAK = re.compile(r"\r\n|\r|\n")
_BLANKS = " \t\r\n\x85\u2028\u2029"
_PROPERTIES = re.compile(r"(?:(?:&[\w-]+|!\S*)(?:\s|#[^\r\n]*)*)*")
_HEADER = re.compile(r"[^\r\n]*")
# What stands in the file for one character of a scalar's value, by the scalar's style.
_CHARACTER = {
    "": re.compile(f"[^{_BLANKS}]"),
    "'": re.compile(f"''|[^{_BLANKS}]"),
    '"': re.compile(rf"\\(?:x..|u.{{4}}|U.{{8}}|.)|[^{_BLANKS}]", re.DOTALL),
}


@dataclass(slots=True, eq=False)
class Node:
    """A YAML value, with the offsets in the text that it lies between."""

    # A scalar's text, a list of nodes, or a dict from a key's text to the key and its value.
    value: Any
    start: int
    end: int
    style: str = ""  # a scalar's opening quote, '|', '>', or '!' after !!str; empty if it is plain
    damaged: bool = False  # a fault inside it has been reported already

    @property
    def is_scalar(self) -> bool:
        return type(self.value) is str

    @property
    def is_plain(self) -> bool:
        return type(self.value) is str and not self.style

    @property
    def is_null(self) -> bool:
        return self.is_plain and self.value in ("", "~", "null", "Null", "NULL")

    def get(self, key: str) -> "Node | None":
        pair = self.value.get(key) if type(self.value) is dict else None
        return pair[1] if pair else None


class Source:
    """The text of a catalogue, and the faults found in it so far."""

    def __init__(self, path: str, text: str) -> None:
        self.text = text
        self.file = SourceFile(path, tuple(_BREAK.split(text)))
        self.faults: list[Diagnostic] = []

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(found.end() for found in _BREAK.finditer(self.text))]

    def span(self, start: int, end: int) -> Span:
        """The part of a run of text that lies on its first line."""
        line = bisect_right(self.line_starts, start)
        column = start - self.line_starts[line - 1]
        length = min(end - start, len(self.file.lines[line - 1]) - column)
        return Span(self.file, line, column + 1, max(length, 1))

    def at(self, node: Node) -> Span:
        return self.span(node.start, node.end)

    def report(
        self, where: Node | Span, message: str, hint: str, earlier: Node | None = None
    ) -> None:
        span = self.at(where) if isinstance(where, Node) else where
        if len(self.faults) >= MAX_FAULTS:
            message = f"stopped reading after {MAX_FAULTS:,} faults"
            raise self.refusal(span, message, "mend the others, and run again")
        self.faults.append(Diagnostic(span, message, hint, self.at(earlier) if earlier else None))

    def refusal(self, span: Span, message: str, hint: str) -> CatalogueError:
        """The error for a fault that ends the reading."""
        return CatalogueError([*self.faults, Diagnostic(span, message, hint)])


def decode(path: str, data: bytes) -> Source:
    if len(data) > MAX_BYTES:
        source = Source(path, "")
        raise source.refusal(
            source.span(0, 0), "the file is larger than the limit of 16 MiB", "split the catalogue"
        )
    try:
        text = Reader(data).buffer
    except ReaderError as error:
        raise _unreadable(path, data, error) from None
    return Source(path, text.removeprefix("\ufeff").removesuffix("\0"))


def _unreadable(path: str, data: bytes, error: ReaderError) -> CatalogueError:
    if error.encoding == "unicode":
        text, offset = data.decode(errors="replace"), error.position
        message = f"YAML does not allow the character U+{error.character:04X}"
        hint = "delete it, and check that the file is saved as UTF-8"
    else:
        text = data.decode(error.encoding, "replace")
        offset = len(data[: error.position].decode(error.encoding, "replace"))
        message = f"the byte 0x{error.character:02x} is not valid {error.encoding.upper()}"
        hint = "save the file as UTF-8"
    source = Source(path, text)
    return source.refusal(source.span(offset, offset + 1), message, hint)


class Locator:
    """Finds the characters of a scalar's value in the file, for `Text.locate`.

    YAML folds and strips blanks, but keeps every other character in order, so the nth of those in
    the value is the nth in the file.
    """

    def __init__(self, source: Source, node: Node, value: str) -> None:
        self.source, self.node, self.value = source, node, value

    def __call__(self, offset: int, length: int) -> Span:
        starts, ends = self._places
        first = min(max(offset, 0), len(self.value))
        last = min(first + max(length, 1) - 1, len(self.value))
        return self.source.span(starts[first], ends[last])

    @cached_property
    def _places(self) -> tuple[list[int], list[int]]:
        text, node = self.source.text, self.node
        start = _skip(_PROPERTIES, text, node.start)
        if node.style in ("|", ">"):
            start = _skip(_HEADER, text, start)
        elif node.style in ("'", '"'):
            start += 1
        written = _CHARACTER.get(node.style, _CHARACTER[""]).finditer(text, start, node.end)
        solid = (found.span() for found in written if not _is_blank_escape(found[0]))
        starts, ends, end = [], [], start
        for char in self.value + " ":
            start, end = (end, end) if char in _BLANKS else next(solid, (end, end))
            starts.append(start)
            ends.append(end)
        return starts, ends


def _skip(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


def _is_blank_escape(written: str) -> bool:
    if len(written) > 2:
        return chr(int(written[2:], 16)) in _BLANKS
    return len(written) == 2 and written[1] in "ntrNLP" + _BLANKS
