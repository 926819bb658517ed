"""Every kernel of the library, and what each calls."""

import importlib
import pkgutil
from contextlib import suppress

import markov_ce
from markov_ce._support.tiers import Kernel, is_compilable


def all_kernels():
    found = set()
    for module in pkgutil.walk_packages(markov_ce.__path__, "markov_ce."):
        if module.name != "markov_ce.__main__":  # It would run the command.
            with suppress(ModuleNotFoundError):  # Those that need PyTorch have no kernels.
                members = vars(importlib.import_module(module.name)).values()
                found.update(member for member in members if isinstance(member, Kernel))
    return found


def callees(compilable, *, through_kernels):
    """The kernels and pieces that it calls, and that those pieces call, and so on."""
    function = compilable.py_func
    named = map(function.__globals__.get, function.__code__.co_names)
    found = set(filter(is_compilable, named))
    for callee in list(found):
        if through_kernels or not isinstance(callee, Kernel):
            found |= callees(callee, through_kernels=through_kernels)
    return found
