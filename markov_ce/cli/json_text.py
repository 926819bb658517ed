"""Results as JSON."""

import json
import math
from typing import Any

import numpy as np


def json_text(result: dict[str, Any]) -> str:
    """JSON has no infinity and no NaN, so null stands for those. Other objects are their text."""
    return json.dumps(_plain(result), default=str)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        return {name: _plain(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def members(result: object, names: str) -> dict[str, Any]:
    """The attributes with these names, which spaces separate."""
    return {name: getattr(result, name) for name in names.split()}
