"""The Sphinx project of a catalogue's reference, as the text of each file by its path."""

from types import ModuleType

from ..accuracy import measure
from ..emit import markdown, pages
from ..emit.rendering import render, stem
from ..formula.registry import Registry
from ..progress import progress
from .curves import curves
from .mathml import typeset
from .plots import figure

OPS = "ops"  # a folder of their own, since Sphinx keeps names such as `search` for itself
_LONGEST_TYPESET = 800


def site_sources(registry: Registry, package: ModuleType) -> dict[str, str]:
    index = pages.index_context(registry)
    group_pages = {group: f"group-{stem(group)}" for group in index["groups"]}
    files = {
        "conf.py": render("site/conf.py.j2", registry=registry),
        "static/opwright.css": render("site/opwright.css"),
        "index.md": render("site/index.md.j2", **index, group_pages=group_pages, folder=f"{OPS}/"),
    }
    for group, ops in index["groups"].items():
        files[f"{group_pages[group]}.md"] = render(
            "site/group.md.j2", **index, group=group, ops=ops, folder=f"{OPS}/"
        )
    members = [(group, op) for group, ops in index["groups"].items() for op in ops]
    for group, op in progress(members, len(members), "plotting and measuring"):
        sampled = curves(op, package)
        files[f"{OPS}/{stem(op.name)}.md"] = render(
            "site/page.md.j2",
            **pages.page_context(op),
            typeset=_formula,
            group=group,
            group_page=f"../{group_pages[group]}",
            figure=sampled and figure(sampled),
            measured=measure(op, package),
        )
    return files


def _formula(code: str, result: str) -> str:
    """The mathematics, with its source folded below it for copying and for the search."""
    if max(map(len, code.splitlines())) > _LONGEST_TYPESET:
        return markdown.block(code)
    return (
        f'<div class="formula">{typeset(code, result)}</div>\n'
        f'<details class="source"><summary>Source</summary>\n\n{markdown.block(code)}\n\n</details>'
    )
