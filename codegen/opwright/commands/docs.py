"""`opwright docs`."""

from argparse import Namespace

from opwright_runtime.package import import_folder

from ..pipeline import generate
from ..site.builder import build_site, require_builder
from ..writer import Writer


def run(arguments: Namespace) -> int:
    require_builder()
    generated = generate(arguments.file)
    generated.write(arguments.output)
    catalogue = generated.registry.catalogue
    package = import_folder(catalogue.package, str(arguments.output / catalogue.package))
    # Imported late: it needs opwright_ops, which may be the package that was just generated.
    from ..site.sources import OPS, site_sources

    files = build_site(site_sources(generated.registry, package))
    root = arguments.output / "site"
    Writer(root, OPS, catalogue.filename, files).write({})
    print(root / "index.html")
    return 0
