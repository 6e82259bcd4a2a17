"""Makes one site of pages that are written for a git host.

The README is the home page, and its table of pages sets the order of the others. A linked Python
file becomes a page of its own.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

DOCS = Path(__file__).resolve().parents[1]
ROOT = DOCS.parent
_SOURCE_LINK = re.compile(r"(?<=\]\()[^):]+\.py(?=\))")
_IMAGE = re.compile(r'<img src="([^"]+)"')
_CONTENTS = re.compile(r"^\| (.+?) \| (\[.*)", re.MULTILINE)
_WRAP = ".wy-table-responsive table td { white-space: normal; }"  # Our cells hold sentences.


def on_config(config: MkDocsConfig) -> None:
    rows = _CONTENTS.findall((ROOT / "README.md").read_text())
    parts = [{part: re.findall(r"\]\(docs/([^)]+)", links)} for part, links in rows]
    config.nav = [{"Home": "index.md"}, *parts]


def on_files(files: Files, config: MkDocsConfig) -> None:
    home = re.sub(r'(\]\(|src=")docs/', r"\1", (ROOT / "README.md").read_text())
    files.append(File.generated(config, "index.md", content=home))
    files.append(File.generated(config, "wrap.css", content=_WRAP))
    pages = files.documentation_pages()
    linked = {_source(p, link) for p in pages for link in _SOURCE_LINK.findall(p.content_string)}
    for source in sorted(linked):
        content = f"# {source}\n\n````python\n{(ROOT / source).read_text()}````\n"
        unlisted = InclusionLevel.NOT_IN_NAV
        files.append(File.generated(config, _page(source), content=content, inclusion=unlisted))


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    folder = posixpath.dirname(page.file.src_uri) or "."
    for image in _IMAGE.findall(markdown):  # MkDocs checks no HTML.
        if not files.get_file_from_path(posixpath.normpath(f"{folder}/{image}")):
            raise PluginError(f"{page.file.src_uri} shows {image}, which is not in docs/")
    return _SOURCE_LINK.sub(
        lambda link: posixpath.relpath(_page(_source(page.file, link[0])), folder), markdown
    )


def _source(page: File, link: str) -> Path:
    source = (DOCS / page.src_uri).parent / link
    if not source.is_file():
        raise PluginError(f"{page.src_uri} links to {link}, which does not exist")
    return source.resolve().relative_to(ROOT)


def _page(source: Path) -> str:
    return f"source/{source.as_posix()}.md"
