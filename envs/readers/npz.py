"""NumPy archives that hold the arguments of `TabularGame.from_arrays`."""

import inspect
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from markov_ce._support.checks import unknown_name
from markov_ce._support.memory import require_memory
from markov_ce.envs.tabular.game import TabularGame

# These may differ in length by player, so they may also come as legal_0, legal_1 and so on.
_BY_PLAYER = ("legal", "action_names")


def read_npz(path: Path, horizon: int | None) -> TabularGame:
    arguments = {name: _plain(array) for name, array in _arrays(path).items()}
    for argument in _BY_PLAYER:
        count = sum(bool(re.fullmatch(rf"{argument}_\d+", name)) for name in arguments)
        names = [f"{argument}_{player}" for player in range(count)]
        if names and (argument in arguments or not arguments.keys() >= set(names)):
            raise ValueError(f"Give either {argument}, or {', '.join(names)}: one a player from 0.")
        if names:
            arguments[argument] = [arguments.pop(name) for name in names]
    known = inspect.signature(TabularGame.from_arrays).parameters
    for name in arguments:
        if name not in known:
            raise unknown_name("array", name, known)
    for name in ("rewards", "transitions"):
        if name not in arguments:
            raise ValueError(f"There is no array {name!r}. Save it as np.savez(path, {name}=...).")
    if horizon is not None:
        arguments["horizon"] = None if _has_steps(arguments) else horizon
    return TabularGame.from_arrays(**arguments).replace(horizon=horizon)


def _has_steps(arguments: dict[str, Any]) -> bool:
    rewards = np.atleast_1d(arguments["rewards"])
    return rewards.shape[-1] + 3 in (rewards.ndim, np.ndim(arguments["transitions"]))


def _arrays(path: Path) -> dict[str, Any]:
    arrays, name = {}, None
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            require_memory(unpacked, "Unpacking this file", "Use a smaller game.")
            for member in archive.namelist():
                name = member.removesuffix(".npy")
                with archive.open(member) as stream:
                    arrays[name] = np.lib.format.read_array(stream, allow_pickle=False)
    except (zipfile.BadZipFile, zlib.error, EOFError, MemoryError, RuntimeError) as error:
        raise ValueError(f"This is no whole .npz file ({error}). Save it with np.savez.") from None
    except ValueError as error:
        if name is None:
            raise
        raise ValueError(
            f"The array {name!r} cannot be read ({error}). Python objects are never unpickled: "
            "save numbers or strings, and lists of unequal length as legal_0, legal_1 and so on."
        ) from None
    return arrays


def _plain(array: Any) -> Any:
    if array.dtype.kind == "S":
        array = np.char.decode(array, "utf-8")
    return array.item() if array.ndim == 0 else array
