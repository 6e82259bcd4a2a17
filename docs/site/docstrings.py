"""Mends what Griffe would misread in our docstrings."""

from typing import Any

import griffe


class Mend(griffe.Extension):
    def on_attribute(self, *, attr: griffe.Attribute, **_: Any) -> None:
        if "class-attribute" not in attr.labels:  # Its value is code, and no default.
            attr.value = None

    def on_class(self, *, cls: griffe.Class, **_: Any) -> None:
        _mend(cls)

    def on_function(self, *, func: griffe.Function, **_: Any) -> None:
        _mend(func)


def _mend(owner: griffe.Class | griffe.Function) -> None:
    if not owner.docstring or owner.path.startswith("dynucb.kernels."):
        return
    for section in owner.docstring.parsed:
        if isinstance(section, griffe.DocstringSectionParameters):
            _part_groups(section.value, owner.parameters)
        elif isinstance(section, griffe.DocstringSectionReturns):
            for item in section.value:
                if str(item.annotation).endswith("."):  # A sentence, where a type is expected.
                    item.annotation, item.description = owner.returns, str(item.annotation)


def _part_groups(items: list[griffe.DocstringParameter], signature: griffe.Parameters) -> None:
    """In an entry such as "alpha, seed", Griffe gives all the type and the default of the first."""
    annotations = [parameter.annotation for parameter in signature]
    for item in items:
        if item.name in signature:
            item.value = signature[item.name].default
            if any(item.annotation is annotation for annotation in annotations):
                item.annotation = signature[item.name].annotation
