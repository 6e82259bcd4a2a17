"""The API reference: a page for each name in the `__all__` of each public module."""

import html
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[2]
INDEX = "reference/api.md"
Member = griffe.Object | griffe.Alias


def on_config(config: MkDocsConfig) -> None:
    sections = [
        {module: [{member.name: _page(member)} for member in members]}
        for module, members in _public().items()
    ]
    config.nav += sections


def on_files(files: Files, config: MkDocsConfig) -> None:
    for member in _members():
        files.append(File.generated(config, _page(member), content=f"::: {member.path}\n"))


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    if page.file.src_uri == INDEX:
        for module, members in _public().items():
            markdown += f"\n## {module}\n\n| Name | Is |\n| --- | --- |\n"
            markdown += "".join(
                f"| [`{m.name}`](../{_page(m)}) | {_summary(m)} |\n" for m in members
            )
    return markdown


def on_post_build(config: MkDocsConfig) -> None:
    """Look for every public name, and each of its methods and attributes, in what was built."""
    missing = []
    for member in _members():
        built = Path(config.site_dir, _page(member)).with_suffix(".html").read_text()
        missing += [path for path in _paths(member) if f'id="{html.escape(path)}"' not in built]
    if missing:
        raise PluginError(f"the reference lacks {', '.join(missing)}")


@cache
def _public() -> dict[str, list[Member]]:
    package = griffe.load("dynucb", search_paths=[ROOT], allow_inspection=False)
    return {
        module.path: [module[name] for name in module.exports if not module[name].is_module]
        for module in _modules(package)
    }


def _modules(module: griffe.Module) -> Iterator[griffe.Module]:
    if module.exports is not None:
        yield module
    elif not module.is_init_module:
        raise PluginError(f"{module.path} needs an __all__, or a name that starts with _")
    for name, child in sorted(module.members.items()):
        is_private = name[0] == "_" or name in ("kernels", "hook-dynucb")
        if not child.is_alias and child.is_module and not is_private:
            yield from _modules(child)


def _members() -> list[Member]:
    return [member for members in _public().values() for member in members]


def _paths(member: Member) -> Iterator[str]:
    yield member.path
    if member.is_class:
        for name, part in member.all_members.items():
            if not name.startswith("_"):
                yield from _paths(part)


def _page(member: Member) -> str:
    return f"api/{member.path}.md"


def _summary(member: Member) -> str:
    if not member.docstring:
        raise PluginError(f"{member.path} has no docstring")
    return member.docstring.value.partition("\n\n")[0].replace("\n", " ")
