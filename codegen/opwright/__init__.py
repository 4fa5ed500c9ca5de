"""Opwright: describe a tensor op once, and generate everything else."""

from typing import TYPE_CHECKING, Any

from opwright_runtime import __version__

from .diagnostics import CatalogueError
from .errors import BuildError

__all__ = ["BuildError", "CatalogueError", "__version__", "load"]

if TYPE_CHECKING:
    from .loading import load
else:

    def __getattr__(name: str) -> Any:
        """Imports `load` late: it needs the compiled runtime, which a wheel build lacks."""
        if name != "load":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .loading import load

        return load
