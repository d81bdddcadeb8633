"""Building an estimator's constructor and docstring from its annotated fields."""

import inspect
import re
import textwrap
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar, dataclass_transform

_Class = TypeVar("_Class", bound=type)


@dataclass_transform(eq_default=False)
def parameters(cls: _Class) -> _Class:
    """Make the class's annotated fields its constructor parameters.

    The inherited fields that it names in `_fixed` are left out, at their defaults.
    """
    if fixed := vars(cls).get("_fixed"):
        cls.__annotations__ |= dict.fromkeys(fixed, ClassVar)
    dataclass(repr=False, eq=False)(cls)
    return cls


@dataclass_transform(eq_default=False)
def public(cls: _Class) -> _Class:
    """Finish a public estimator: its constructor, docstring and name in pickles."""
    made: Any = parameters(cls)
    made.__init__.__signature__ = _ordered(
        inspect.signature(made.__init__), made._listed_first
    )
    docstring = inspect.cleandoc(made.__doc__ or "")
    summary, *rest = re.split(r"\n(?=(?:Notes|References)\n-)", docstring, maxsplit=1)
    sections = _parameters_section(made), _attributes_section(made)
    made.__doc__ = "\n\n".join([summary.strip(), *sections, *rest])
    made.__module__ = "skensemble"
    return made


def _ordered(signature: inspect.Signature, first: tuple[str, ...]) -> inspect.Signature:
    """Move the keyword-only parameters named in `first` ahead of the other ones."""

    def rank(parameter: inspect.Parameter) -> tuple[int, int]:
        name = parameter.name
        return parameter.kind, first.index(name) if name in first else len(first)

    return signature.replace(parameters=sorted(signature.parameters.values(), key=rank))


def _parameters_section(cls: Any) -> str:
    entries = []
    for name, given in inspect.signature(cls).parameters.items():
        constraint, text = cls._parameter(name)
        text = textwrap.indent(textwrap.fill(" ".join(text.split()), 80), "    ")
        default = "" if given.default is given.empty else f", default={given.default!r}"
        entries.append(f"{name} : {constraint.text}{default}\n{text}")
    return "Parameters\n----------\n" + "\n\n".join(entries)


def _attributes_section(cls: Any) -> str:
    """Join the `_attributes` of all bases. A subclass's entry replaces its parent's.

    An entry of one line only removes the parent's.
    """
    entries: dict[str, str] = {}
    for base in cls.__mro__:
        if text := inspect.cleandoc(vars(base).get("_attributes", "")):
            for entry in re.split(r"\n(?=\S)", text):
                entries.setdefault(entry.partition(" : ")[0], entry)
    return "Attributes\n----------\n" + "\n".join(
        e for e in entries.values() if "\n" in e
    )
