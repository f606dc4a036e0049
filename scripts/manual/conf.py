"""Sphinx's settings. The pages hold no directives, so that they read well as plain files."""

import re
import shutil
import sys
from pathlib import Path

from docutils import nodes
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx

import randstab as rs

sys.path.insert(0, str(Path(__file__).parent))
import reference
import settings

ROOT = Path(__file__).parent.parent.parent
TUTORIALS = re.findall(r"\]\((\w+)\.md\)", (ROOT / "docs/tutorials/README.md").read_text("utf-8"))
CONTENTS = {
    "Tutorials": [f"tutorials/{name}" for name in dict.fromkeys(["README", *TUTORIALS])],
    "Understand": ["concepts", "glossary", "alternatives"],
    "Guides": [
        *("audit", "recipe", "data", "learners", "pipelines", "networks"),
        *("comparing", "steadier", "subgroups", "bounds", "predictions", "selection"),
        *("command-line", "sweeps", "clusters", "outputs", "statistic"),
    ],
    "Reference": ["api", "warnings", "reference/settings"],
    "Evidence": ["performance", "coverage", "reproductions"],
    "Develop": ["../CHANGELOG", "../CONTRIBUTING", "architecture"],
}

project, release = "randstab", rs.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/**"]
exclude_patterns = [".*", "outputs", "site"]
default_role = "code"
highlight_language = "text"
myst_heading_anchors = 3
autodoc_typehints = "none"
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"
html_theme, html_title = "furo", "randstab"
html_show_copyright = html_copy_source = html_domain_indices = False


def write_reference(app: Sphinx) -> None:
    folder = ROOT / "docs/reference"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, text in (reference.pages(ROOT) | {"settings": settings.page(ROOT)}).items():
        (folder / f"{name}.rst").write_text(text, "utf-8")


def add_contents(app: Sphinx, page: str, source: list[str]) -> None:
    if page == root_doc:
        for caption, names in CONTENTS.items():
            entries = "\n".join(f"docs/{name}" for name in names)
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}\n```\n"
    if page == "docs/api":
        entries = "\n".join(f"reference/{name}" for name in reference.pages(ROOT))
        source[0] += f"\n```{{toctree}}\n:hidden:\n\n{entries}\n```\n"


def link_names(app: Sphinx, document: nodes.document) -> None:
    """Makes each `rs.name` a link to its entry. The API page's table leaves out the `rs.`."""
    prefix = r"(?:rs\.)?" if app.env.docname == "docs/api" else r"rs\."
    for literal in list(document.findall(nodes.literal)):
        found = re.fullmatch(prefix + r"([\w.]+)(\(.*\))?", literal.astext())
        if found and not isinstance(literal.parent, pending_xref | nodes.reference):
            link = pending_xref(refdomain="py", reftype="obj", reftarget=f"randstab.{found[1]}")
            link += literal.deepcopy()
            literal.replace_self(link)


def add_index(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", write_reference)
    app.connect("source-read", add_contents)
    app.connect("doctree-read", link_names)
    app.connect("build-finished", add_index)
