"""The Hatchling build hook that puts a catalogue's compiled package into a project's wheel."""

import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.plugin import hookimpl

from .diagnostics import CatalogueError
from .errors import BuildError
from .pipeline import generate
from .requirements import PINNED


class CatalogueHook(BuildHookInterface):  # type: ignore[type-arg]
    PLUGIN_NAME = "opwright"

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        catalogue = Path(self.root, self.config.get("catalogue", "ops.yaml"))
        self._scratch = TemporaryDirectory()
        editable = version == "editable"
        root = catalogue.parent / "generated" if editable else Path(self._scratch.name)
        try:
            generated = generate(catalogue)
            generated.write(root)
        except (CatalogueError, BuildError, OSError) as error:
            raise SystemExit(str(error)) from None
        package = generated.registry.catalogue.package
        if not editable:
            build_data["force_include"][str(root / package)] = package
        build_data["dependencies"].append(PINNED)
        # The kernels are plain C that the runtime loads, so one wheel serves every Python 3.
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()


@hookimpl
def hatch_register_build_hook() -> type[CatalogueHook]:
    return CatalogueHook
