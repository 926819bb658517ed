"""Games in PettingZoo's registry, as `markov_ce/<game>-v0`."""

from functools import partial
from typing import Any

import pettingzoo


def register_envs(name: str) -> None:
    if hasattr(pettingzoo, "register"):  # Older releases have no registry.
        pettingzoo.register("parallel", f"markov_ce/{name}-v0", partial(_parallel, name))
        pettingzoo.register("aec", f"markov_ce/{name}-v0", partial(_aec, name))


def _parallel(name: str, /, **options: Any) -> Any:
    from markov_ce.envs.catalogue import make_game
    from markov_ce.envs.parallel import parallel_env

    of_env = {key: options.pop(key) for key in parallel_env.__kwdefaults__ or {} if key in options}
    return parallel_env(make_game(name, **options), **of_env)


def _aec(name: str, /, **options: Any) -> Any:
    from pettingzoo.utils.conversions import parallel_to_aec

    return parallel_to_aec(_parallel(name, **options))
