"""The `opwright` command. Its status is 0, 1 for a fault or a failed check, or 2 for misuse."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from . import __version__
from .diagnostics import CatalogueError
from .errors import BuildError, UsageError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="opwright", description="Describe a tensor op once, and generate everything else."
    )
    parser.add_argument("--version", action="version", version=f"opwright {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *features: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        if "file" in features:
            about = "the catalogue (default: ops.yaml)"
            sub.add_argument(
                "file", nargs="?", default="ops.yaml", type=Path, metavar="FILE", help=about
            )
        if "output" in features:
            about = "where to write (default: generated, beside the catalogue)"
            sub.add_argument("-o", "--output", type=Path, metavar="DIR", help=about)
        if "ops" in features:
            about = "only this op; may be repeated"
            sub.add_argument("--op", action="append", default=[], metavar="NAME", help=about)
        return sub

    init = command("init", "start a project that `pip install DIR` builds")
    init.add_argument("folder", type=Path, metavar="DIR", help="the project's folder")
    command("check", "report every fault in a catalogue, and write nothing", "file")
    generate = command("generate", "check, write what changed, and compile", "file", "output")
    generate.add_argument("--no-build", action="store_true", help="do not compile the C kernels")
    generate.add_argument(
        "--check", action="store_true", help="only report files that are out of date"
    )
    test = command("test", "generate, then run the generated tests", "file", "output", "ops")
    about = "test this module's functions instead, such as numpy, torch or jax.numpy"
    test.add_argument("--against", metavar="MODULE", help=about)
    about = "generate, then find each op's worst errors and their causes"
    command("accuracy", about, "file", "output", "ops")
    explain = command("explain", "show an op's dtypes, formulas, gradients and C")
    explain.add_argument("name", metavar="OP", help="an op of the catalogue, or a standard one")
    explain.add_argument(
        "file",
        nargs="?",
        default="ops.yaml" if Path("ops.yaml").is_file() else None,
        type=Path,
        metavar="FILE",
        help="the catalogue (default: ops.yaml, if there is one)",
    )
    command("docs", "generate, then build the HTML reference", "file", "output")
    command("schema", "print the JSON Schema of the catalogue format")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr does, for an ASCII locale
    arguments = _parser().parse_args(argv)
    try:
        if getattr(arguments, "file", None) and not arguments.file.is_file():
            hint = "name a catalogue, or start one with `opwright init DIR`"
            raise UsageError(f"there is no file {arguments.file}: {hint}")
        if "output" in arguments and arguments.output is None:
            arguments.output = arguments.file.parent / "generated"
        status: int = import_module(f"{__package__}.commands.{arguments.command}").run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except CatalogueError as error:
        print(error, file=sys.stderr)
        return 1
    except (BuildError, ImportError, OSError, UsageError) as error:
        print(f"opwright: error: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    return status
