"""What every public name must have."""

import builtins
import inspect
import re
import tomllib
import typing
from functools import cached_property
from pathlib import Path

import pytest
from gymnasium.vector import VectorEnv
from pettingzoo import ParallelEnv

import markov_ce as mc

ROOT = Path(__file__).parents[1]


def has_own_members(thing):
    """An env's members are those of PettingZoo or Gymnasium, which document them."""
    return inspect.isclass(thing) and not issubclass(thing, ParallelEnv | VectorEnv)


def documented():
    for name in mc.__all__:
        yield name, (thing := getattr(mc, name))
        for key, member in inspect.getmembers(thing) if has_own_members(thing) else []:
            is_ours = inspect.isfunction(member) or inspect.ismethod(member)
            if key[0] != "_" and is_ours and ":meta private:" not in str(member.__doc__):
                yield f"{name}.{key}", member


DOCUMENTED = dict(documented())


@pytest.mark.parametrize("name", DOCUMENTED)
def test_a_docstring_describes_each_argument_the_result_and_the_errors(name):
    text = inspect.getdoc(thing := DOCUMENTED[name])
    assert text
    parts = re.split(r"\n\n(\w+)\n-+\n", text)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    heads = " ".join(re.findall(r"^\S.*", sections.get("Parameters", ""), re.M))
    described = heads.replace(",", "").split()
    if inspect.isclass(thing) and not described:
        return  # Users receive such an object, or it takes no arguments.
    full = inspect.signature(thing)
    arguments = [argument for argument in full.parameters if argument != "self"]
    if "." in name and not described:
        assert all(f"`{argument}`" in text for argument in arguments)
    else:
        assert sorted(described) == sorted(arguments)
    if inspect.isfunction(thing) and "." not in name:
        assert "Raises" in sections
        assert ("Returns" in sections) == (full.return_annotation is not None)


def promised_types(thing):
    """The annotations of what a function returns, or of a class's attributes and properties."""
    if not inspect.isclass(thing):
        return [typing.get_type_hints(thing).get("return")]
    if not has_own_members(thing):
        return []
    found = [hint for key, hint in typing.get_type_hints(thing).items() if key[0] != "_"]
    for key, member in inspect.getmembers(thing):
        if key[0] == "_" or ":meta private:" in str(member.__doc__):
            continue
        if isinstance(member, property):
            found += promised_types(member.fget)
        elif isinstance(member, cached_property):
            found += promised_types(member.func)
    return found


def our_classes_in(annotation):
    outer = typing.get_origin(annotation) or annotation
    if inspect.isclass(outer) and outer.__module__.startswith("markov_ce"):
        yield outer
    for inner in typing.get_args(annotation):
        yield from our_classes_in(inner)


@pytest.mark.parametrize("name", DOCUMENTED)
def test_the_types_that_users_receive_are_exported(name):
    annotations = promised_types(DOCUMENTED[name])
    received = [kind for annotation in annotations for kind in our_classes_in(annotation)]
    assert [kind for kind in received if getattr(mc, kind.__name__, None) is not kind] == []


def test_the_errors_that_docstrings_name_are_exported():
    text = "\n".join(inspect.getdoc(thing) for thing in DOCUMENTED.values())
    named = set(re.findall(r"\b[A-Z]\w+(?:Error|Warning)\b", text))
    assert "ValueError" in named
    assert named - set(dir(builtins)) <= set(mc.__all__)


def test_only_the_sweeps_class_is_called_row():
    folders = [ROOT / name for name in ("markov_ce", "envs", "oracles", "agents")]
    files = [file for folder in folders for file in folder.rglob("*.py")]
    defining = [file.name for file in files if re.search(r"class Row\b", file.read_text("utf-8"))]
    assert defining == ["rows.py"]


def test_the_version_is_the_distributions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    assert mc.__version__ == project["project"]["version"]
    assert f"\nversion: {mc.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert f"version = {{{mc.__version__}}}" in (ROOT / "docs" / "citing.md").read_text("utf-8")
