"""Games in PettingZoo's registry, as `markov_ce/<game>-v0`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pettingzoo


def register_envs(name: str, make: Callable[..., Any]) -> None:
    """Register the parallel and the AEC env of the game that `make(**options)` returns."""
    if hasattr(pettingzoo, "register"):  # Older releases have no registry.
        pettingzoo.register("parallel", f"markov_ce/{name}-v0", partial(_parallel, make))
        pettingzoo.register("aec", f"markov_ce/{name}-v0", partial(_aec, make))


def _parallel(make: Callable[..., Any], /, **options: Any) -> Any:
    from markov_ce.envs.parallel import parallel_env

    of_env = {key: options.pop(key) for key in parallel_env.__kwdefaults__ or {} if key in options}
    return parallel_env(make(**options), **of_env)


def _aec(make: Callable[..., Any], /, **options: Any) -> Any:
    from pettingzoo.utils.conversions import parallel_to_aec

    return parallel_to_aec(_parallel(make, **options))
