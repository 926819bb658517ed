"""What every public name must have."""

import inspect
import re
import tomllib
from pathlib import Path

import pytest

import markov_ce as mc

ROOT = Path(__file__).parents[1]


def documented():
    for name in mc.__all__:
        yield name, (thing := getattr(mc, name))
        for key, member in inspect.getmembers(thing) if inspect.isclass(thing) else []:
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


def test_the_version_is_the_distributions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    assert mc.__version__ == project["project"]["version"]
    assert f"\nversion: {mc.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert f"version = {{{mc.__version__}}}" in (ROOT / "docs" / "citing.md").read_text("utf-8")
