import runpy
from pathlib import Path

import numpy as np
import pytest

import markov_ce as mc


@pytest.mark.slow
def test_a_game_in_plain_numpy_is_solved_evaluated_and_played():
    found = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "own_game.py"))
    game, solution = found["game"], found["solution"]
    assert isinstance(game, mc.MarkovGame)
    assert solution.targets == pytest.approx(0.035)  # The cost of volunteering is no penalty.
    np.testing.assert_allclose(mc.evaluate(game, solution.policy).gaps, solution.gaps, atol=1e-10)
    played = mc.rollout(game, solution.policy)
    assert (abs(played.mean - solution.values) < 4.5 * played.stderr).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((0, [2], (0, 1)), "num_states"), ((1, 2, (0, 1)), "a list"), ((1, [2], (1, 0)), "a least")],
)
def test_a_bad_description_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        mc.game_spec(*arguments, horizon=1)
