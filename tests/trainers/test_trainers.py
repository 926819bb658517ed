"""These need PyTorch, and run only when named: uv run --group trainers pytest tests/trainers."""

import runpy
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("default")


def example(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / "trainers" / name))


def test_ppo_nears_an_equilibrium():
    log = example("ppo.py")["log"]
    assert log[-1].gap < log[0].gap / 2


def test_collected_returns_agree_with_the_exact_values():
    found = example("collector.py")
    returns = found["returns"]
    errors = returns.std(axis=0) / np.sqrt(len(returns))
    assert (abs(returns.mean(axis=0) - found["exact"].values) < 4 * errors).all()
