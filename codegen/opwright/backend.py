"""The build backend of a user's project: Hatchling's, with a hook that compiles the catalogue."""

import sysconfig
from functools import partial
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

from hatchling.build import build_sdist as build_sdist
from hatchling.build import get_requires_for_build_editable as get_requires_for_build_editable
from hatchling.build import get_requires_for_build_sdist as get_requires_for_build_sdist
from hatchling.build import get_requires_for_build_wheel as get_requires_for_build_wheel
from hatchling.builders.wheel import WheelBuilder
from hatchling.plugin.manager import PluginManager

from . import __version__, build_hook
from .requirements import PINNED, source_requirement


def _build(
    kind: str, wheel_directory: str, config_settings: Any = None, metadata_directory: Any = None
) -> str:
    plugins = PluginManager()
    plugins.manager.register(build_hook)
    builder = WheelBuilder(str(Path.cwd()), plugins)
    (wheel,) = builder.build(directory=wheel_directory, versions=[kind])
    return Path(wheel).name


def _prepare_metadata(kind: str, metadata_directory: str, config_settings: Any = None) -> str:
    """A wheel pins only a version, so that it can be shipped. No index has that version, so pip
    is told where this build's Opwright came from, unless the target has it already.
    """
    with TemporaryDirectory() as scratch, ZipFile(Path(scratch, _build(kind, scratch))) as wheel:
        (member,) = (name for name in wheel.namelist() if name.endswith(".dist-info/METADATA"))
        path = Path(wheel.extract(member, metadata_directory))
    # Pip builds with the target's own Python, whose packages it only takes off the path.
    installed = metadata.distributions(name="opwright", path=[sysconfig.get_path("platlib")])
    if __version__ not in (each.version for each in installed):
        path.write_text(path.read_text("utf-8").replace(PINNED, source_requirement(), 1), "utf-8")
    return path.parent.name


build_wheel = partial(_build, "standard")
build_editable = partial(_build, "editable")
prepare_metadata_for_build_wheel = partial(_prepare_metadata, "standard")
prepare_metadata_for_build_editable = partial(_prepare_metadata, "editable")
