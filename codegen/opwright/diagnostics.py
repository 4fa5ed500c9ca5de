"""Faults in a catalogue: where each one is, and the text that shows it to the author."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, field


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

    def __str__(self) -> str:
        span = self.span
        source = span.file.lines[span.line - 1] if span.line <= len(span.file.lines) else ""
        marks = " " * (span.column - 1) + "^" * max(span.length, 1)
        return (
            f"{span}: error: {self.message}\n"
            f"{span.line:5} | {source}\n"
            f"      | {marks} {self.hint}"
        ).rstrip()


class CatalogueError(Exception):
    """A catalogue has faults. Its text shows all of them, in the order of the file."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        unique = dict.fromkeys(diagnostics)
        self.diagnostics = tuple(sorted(unique, key=lambda d: (d.span.line, d.span.column)))
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


def fault(span: Span, message: str, hint: str = "") -> CatalogueError:
    return CatalogueError([Diagnostic(span, message, hint)])


def did_you_mean(word: str, candidates: Iterable[str], otherwise: str = "") -> str:
    close = difflib.get_close_matches(word, list(candidates), n=1)
    return f"did you mean '{close[0]}'?" if close else otherwise
