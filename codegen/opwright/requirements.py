"""How a user's project asks for Opwright, which is not on PyPI: a stranger could own the name."""

import json
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from . import __version__

# Generated code needs the runtime that it was made for. Because of the version's `+` part, only an
# Opwright that is installed already, or that the user supplies, can satisfy this.
PINNED = f"opwright=={__version__}"


def source_requirement() -> str:
    """Points at the wheel, folder or commit that this Opwright came from, if it is still there."""
    installed = metadata.distributions(name="opwright")
    record = next(filter(None, (each.read_text("direct_url.json") for each in installed)), None)
    if record is None:
        return PINNED
    origin = json.loads(record)
    url = origin["url"]
    if url.startswith("file:") and not Path(url2pathname(urlsplit(url).path)).exists():
        return PINNED
    if vcs := origin.get("vcs_info"):
        url = url.replace("file:///", "file://localhost/", 1)  # an older pip wants a host here
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if subdirectory := origin.get("subdirectory"):
        url += f"#subdirectory={subdirectory}"
    return f"opwright @ {url}"
