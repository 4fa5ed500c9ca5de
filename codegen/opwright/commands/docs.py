"""`opwright docs`."""

from argparse import Namespace

from ..pipeline import generate
from ..site.builder import build_site, require_builder
from ..writer import Writer
from . import imported


def run(arguments: Namespace) -> int:
    require_builder()
    generated = generate(arguments.file)
    generated.write(arguments.output)
    catalogue = generated.registry.catalogue
    package = imported(generated.registry, arguments.output)
    # Imported late: it needs opwright_ops, which may be the package that was just generated.
    from ..site.sources import OPS, site_sources

    files = build_site(site_sources(generated.registry, package))
    root = arguments.output / "site"
    Writer(root, OPS, catalogue.filename, files).write({})
    print(root / "index.html")
    return 0
