"""Faults in a catalogue: where each one is, and the text that shows it to the author."""

import difflib
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

_EXCERPT_WIDTH = 140
_PROSE_WIDTH = 600
_FAULTS_IN_FULL = 100  # the rest take one line each


@dataclass(frozen=True)
class SourceFile:
    path: str  # as the user gave it
    lines: tuple[str, ...] = field(repr=False, compare=False)


@dataclass(frozen=True)
class Span:
    """A run of characters on one line. Lines and columns count from 1."""

    file: SourceFile
    line: int
    column: int
    length: int = 1

    def __str__(self) -> str:
        return f"{self.file.path}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Diagnostic:
    span: Span
    message: str
    hint: str = ""
    earlier: Span | None = None  # the first of two places that clash
    level: str = "error"  # or "warning", or "note"
    log: tuple[str, ...] = ()  # lines of another program's output

    @property
    def headline(self) -> str:
        return _visible(f"{self.span}: {self.level}: {_clipped(self.message, _PROSE_WIDTH)}")

    def __str__(self) -> str:
        parts = [self.headline, _excerpt(self.span, self.hint)]
        parts += [f"    {_visible(_clipped(line, _PROSE_WIDTH))}" for line in self.log]
        if self.earlier is not None:
            parts += [_visible(f"{self.earlier}: note: first written here"), _excerpt(self.earlier)]
        return "\n".join(parts)


class CatalogueError(Exception):
    """A catalogue has faults. Its text shows all of them, in the order of the file."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        unique = dict.fromkeys(diagnostics)
        self.diagnostics = tuple(sorted(unique, key=lambda d: (d.span.line, d.span.column)))
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        full, brief = self.diagnostics[:_FAULTS_IN_FULL], self.diagnostics[_FAULTS_IN_FULL:]
        parts = [*map(str, full), *(each.headline for each in brief)]
        if brief:
            parts.append(f"{len(self.diagnostics):,} faults in all")
        return "\n".join(parts)


def fault(span: Span, message: str, hint: str = "") -> CatalogueError:
    return CatalogueError([Diagnostic(span, message, hint)])


def did_you_mean(word: str, candidates: Iterable[str], otherwise: str = "") -> str:
    names = list(candidates)
    close = [name for name in names if name != word and name.lower() == word.lower()]
    close = close or difflib.get_close_matches(word, names, n=1)
    return f"did you mean '{close[0]}'?" if close else otherwise


def quoted(text: str) -> str:
    """The author's own text, short enough to stand in a message."""
    return f"'{_clipped(text, 60)}'"


def _clipped(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def _visible(text: str) -> str:
    """Spells out the characters that a terminal would hide or obey."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _width(text: str) -> int:
    """How many cells of a terminal a text takes."""
    return sum(
        2 if unicodedata.east_asian_width(char) in "WF" else 1
        for char in text
        if not unicodedata.combining(char)
    )


def _excerpt(span: Span, hint: str = "") -> str:
    """A span's line, or the part of a long one around it, with marks under the span."""
    lines = span.file.lines
    line = lines[span.line - 1] if 0 < span.line <= len(lines) else ""
    start = max(span.column - 1, 0)
    left = max(0, min(start - _EXCERPT_WIDTH // 2, len(line) - _EXCERPT_WIDTH))
    right = left + _EXCERPT_WIDTH
    end = min(start + span.length, right)
    before = ("..." if left else "") + _visible(line[left:start])
    marked = _visible(line[start:end])
    after = _visible(line[end:right]) + ("..." if right < len(line) else "")
    number = f"{span.line:5}"
    marks = " " * _width(before) + "^" * max(_width(marked), 1)
    return (
        f"{number} | {before}{marked}{after}".rstrip()
        + f"\n{' ' * len(number)} | {marks} {_visible(_clipped(hint, _PROSE_WIDTH))}".rstrip()
    )
