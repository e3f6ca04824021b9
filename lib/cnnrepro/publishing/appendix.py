"""Collapse the subsections of a page's appendix, so that the page shows only their headings until one is opened."""

from docutils import nodes
from sphinx.application import Sphinx

APPENDIX_TITLE = "Appendix"


def collapse_appendix(_app: Sphinx, doctree: nodes.document, _page: str) -> None:
    """Wrap each subsection of a section titled `APPENDIX_TITLE` in a `<details>` whose summary is its heading."""
    for section in list(doctree.findall(nodes.section)):
        parent = section.parent
        if isinstance(parent, nodes.section) and parent[0].astext() == APPENDIX_TITLE:
            section.insert(1, nodes.raw("", "</summary>", format="html"))
            section.insert(0, nodes.raw("", '<details class="appendix"><summary>', format="html"))
            section.append(nodes.raw("", "</details>", format="html"))
