"""HTML in which all text is escaped, unless it is `Markup`."""

import html
from collections.abc import Iterable, Sequence

_LONGEST = 300  # characters of a cell


class Markup(str):
    """What `tag` made. Any other value is text."""

    __slots__ = ()


def escaped(value: object) -> str:
    if isinstance(value, Markup):
        return value
    return html.escape(str(value).encode(errors="backslashreplace").decode())


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """An element. In an attribute's name _ stands for -, and one at the end is dropped."""
    pairs = (f' {k.rstrip("_").replace("_", "-")}="{escaped(v)}"' for k, v in attributes.items())
    return Markup(f"<{name}{''.join(pairs)}>{''.join(map(escaped, children))}</{name}>")


def shortened(value: object, most: int = _LONGEST) -> str:
    text = value if isinstance(value, str) else str(value)
    return text if isinstance(text, Markup) or len(text) <= most else text[: most - 1] + "…"


def html_table(
    caption: str, header: Sequence[str], rows: Iterable[Iterable[object]], texts: int = 1
) -> Markup:
    """The first `texts` columns are set to the left, and the others, of numbers, to the right."""

    def line(kind: str, cells: Iterable[object]) -> Markup:
        sides = ((cell, "left" if j < texts else "right") for j, cell in enumerate(cells))
        return tag("tr", *(tag(kind, shortened(c), style=f"text-align:{s}") for c, s in sides))

    top = [tag("caption", caption, style="text-align:left")] * bool(caption)
    top += [tag("thead", line("th", header))] * bool(header)
    body = tag("tbody", *(line("td", row) for row in rows))
    return tag("table", *top, body, class_="tex2jax_ignore mathjax_ignore")  # "$5" is no formula.
