"""Released names and signatures may grow but never break, so any change to them must be seen."""

import dataclasses
import inspect
import re
import textwrap
import tomllib
from pathlib import Path

import markov_ce as mc

SNAPSHOT = Path(__file__).parent / "data" / "public_interface.txt"
REFERENCE = Path(__file__).parents[1] / "docs" / "api.md"


def signature(function):
    full = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in full.parameters.values()]
    text = str(full.replace(parameters=bare, return_annotation=full.empty))
    return re.sub(r"<function (\w+) at \w+>", r"\1", text)


def describe(name, thing):
    if not inspect.isclass(thing):
        yield f"{name}{signature(thing)}"
        return
    if dataclasses.is_dataclass(thing):
        yield from (f"{name}.{f.name}" for f in dataclasses.fields(thing) if f.name[0] != "_")
    elif inspect.isfunction(thing.__init__) and not getattr(thing, "_is_protocol", False):
        yield f"{name}{signature(thing)}"
    for key, member in inspect.getmembers(thing):
        shown = key[0] != "_" and ":meta private:" not in str(member.__doc__)
        if shown and (callable(member) or isinstance(member, property)):
            yield f"{name}.{key}{signature(member) if callable(member) else ''}"


def interface():
    return [line for name in sorted(mc.__all__) for line in describe(name, getattr(mc, name))]


def reference():
    lines = [
        "# API reference\n",
        "Each name is `markov_ce.<name>`. `help()` on it describes every argument.",
        "This page is written from the source, by `tests/test_public_interface.py`.",
    ]
    for name in sorted(mc.__all__, key=str.lower):
        summary = inspect.getdoc(thing := getattr(mc, name)).partition("\n")[0]
        wrap = textwrap.TextWrapper(100, subsequent_indent="    ").fill
        members = (re.sub(r"\(self(, )?", "(", line) for line in describe(name, thing))
        lines += [f"\n## `{name}`\n", summary, "\n```text", *map(wrap, members), "```"]
    return "\n".join(lines) + "\n"


def test_the_reference_is_up_to_date():
    assert reference() == REFERENCE.read_text("utf-8")


def test_the_public_interface_is_the_recorded_one():
    assert interface() == SNAPSHOT.read_text("utf-8").splitlines()


def test_the_version_is_the_distributions():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    assert mc.__version__ == project["project"]["version"]


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(interface()) + "\n", "utf-8")
    REFERENCE.write_text(reference(), "utf-8")
