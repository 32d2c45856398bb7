"""Writes api.md from the signatures and docstrings. Run `python -m docs.reference` after changing either."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import arrowset

_INTRODUCTION = "# API reference\n\nMade from the docstrings by `python -m docs.reference`."


def reference() -> str:
    """The whole page."""
    members = {name: getattr(arrowset, name) for name in arrowset.__all__}
    parts = [_INTRODUCTION, "## Functions"]
    parts += [_entry(name, member) for name, member in members.items() if not inspect.isclass(member)]
    for name, member in members.items():
        if inspect.isclass(member):
            parts += [f"## {name}", _prose(member), *_methods(member)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _methods(kind: type) -> Iterator[str]:
    own = {name for base in kind.__mro__ if base.__module__.startswith("arrowset") for name in vars(base)}
    for name in sorted(own):
        member = getattr(kind, name)
        is_public = not name.startswith("_") or name in ("__call__", "__getitem__")
        if is_public and (inspect.isroutine(member) or isinstance(member, property)) and member.__doc__:
            yield _entry(name, member)


def _entry(name: str, member: Any) -> str:
    call = ""
    if inspect.isroutine(member):
        parameters = inspect.signature(member).parameters.values()
        bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
        call = str(inspect.Signature(bare))
    return f"**`{name}`**{f'`{call}`' if call else ''}".replace("`**`", "`** `") + f"\n\n{_prose(member)}"


def _prose(member: Any) -> str:
    paragraphs = inspect.cleandoc(member.__doc__ or "").split("\n\n")
    is_laid_out = re.compile(r"\A(>>> |    |\w+:\n)").match
    return "\n\n".join(f"```text\n{textwrap.dedent(text)}\n```" if is_laid_out(text) else text for text in paragraphs)


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(reference(), encoding="utf-8")
