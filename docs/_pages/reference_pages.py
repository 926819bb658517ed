"""The reference: every public name, by topic, with its docstring."""

import inspect
import re
from collections import defaultdict
from typing import Any

from docutils import nodes
from generated import fresh_folder
from gymnasium.vector import VectorEnv
from pettingzoo import ParallelEnv
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx

import markov_ce as mc

# A name goes on the first page that lists the start of its module.
TOPICS = {
    "solvers": ("Solvers and their results", ("solvers", "_support")),
    "evaluation": ("Evaluation", ("evaluation", "auditing")),
    "populations": ("Mixes and cross-play", ("play.mix", "populations")),
    "estimation": ("Estimation", ("estimation",)),
    "policies": ("Policies", ("policies",)),
    "envs": ("Envs", ("envs.parallel", "envs.vector", "wrappers", "play")),
    "games": ("Games", ("envs",)),
    "agents": ("Agents, learners and oracles", ("agents", "oracles")),
    "plots": ("Sweeps and plots", ("sweeps", "plots")),
}
FUNCTION = ".. autofunction:: {}"
CLASS = ".. autoclass:: {}\n   :members:\n   :inherited-members: tuple, BaseException"
# An env's methods are those of PettingZoo or Gymnasium, which document them.
ENV = ".. autoclass:: {}"


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", write_pages)
    app.connect("autodoc-process-signature", shown_signature)
    app.connect("autodoc-skip-member", is_skipped)
    app.connect("doctree-read", link_public_names)


def write_pages(app: Sphinx) -> None:
    by_topic, folder = defaultdict(list), fresh_folder("reference")
    for name in sorted(mc.__all__, key=lambda name: (name[0].isupper(), name)):
        module = getattr(mc, name).__module__.removeprefix("markov_ce.")
        by_topic[next(key for key in TOPICS if module.startswith(TOPICS[key][1]))].append(name)
    for key, names in by_topic.items():
        title = TOPICS[key][0]
        lines = [title, "=" * len(title), "", ".. currentmodule:: markov_ce", ""]
        lines += [".. autosummary::", "   :nosignatures:", "", *(f"   {name}" for name in names)]
        for name in names:
            lines += ["", entry_for(getattr(mc, name)).format(name)]
        (folder / f"{key}.rst").write_text("\n".join(lines) + "\n", "utf-8")


def entry_for(thing: Any) -> str:
    """The directive that documents a public function or class."""
    if not inspect.isclass(thing):
        return FUNCTION
    return ENV if issubclass(thing, ParallelEnv | VectorEnv) else CLASS


def shown_signature(
    app: Sphinx, kind: str, name: str, thing: Any, options: Any, signature: str | None, result: Any
) -> tuple[str, None] | None:
    """A class that users only receive shows no constructor. A default function shows its name."""
    if not signature:
        return None
    if kind == "class" and "Parameters\n" not in str(thing.__doc__):
        return "", None
    return re.sub(r"<function (\w+)>", r"\1", signature), None


def is_skipped(app: Sphinx, kind: str, name: str, member: Any, skip: bool, options: Any) -> bool:
    """A named tuple's fields are described with their class."""
    return skip or str(member.__doc__).startswith("Alias for field number")


def link_public_names(app: Sphinx, doctree: nodes.document) -> None:
    """In the Markdown pages, `solve_best` leads to its entry."""
    for code in list(doctree.findall(nodes.literal)):
        name = code.astext().removeprefix("mc.").partition("(")[0]
        if name in mc.__all__ and isinstance(code.parent, nodes.paragraph):
            target = {"refdomain": "py", "reftype": "obj", "reftarget": f"markov_ce.{name}"}
            code.replace_self(pending_xref("", code.deepcopy(), **target))
