"""Each player's own schedules and first Q-values."""

import math

import numpy as np
import pytest

import markov_ce as mc
from markov_ce._support.seeds import stream

from games import awkward_game, endless_game, random_arrays


def plain_loop(rewards, moves, discount, steps, rates, explorations, first):
    """One long episode from state 0, with the same random numbers as `independent_q` takes."""
    rng = stream(0, "q-learning")
    rng.random()  # It draws the first state.
    q = [table.copy() for table in first]
    state = 0
    for t in range(steps):
        actions = []
        for own, exploration in zip(q, explorations, strict=True):
            explores = rng.random() < exploration(t)
            actions.append(int(rng.random() * own.shape[1]) if explores else own[state].argmax())
        following = np.searchsorted(moves[state, *actions].cumsum(), rng.random(), "right")
        for i, (own, action) in enumerate(zip(q, actions, strict=True)):
            target = rewards[state, *actions, i] + discount * own[following].max()
            own[state, action] += rates[i](t) * (target - own[state, action])
        state = following
    return q


def test_it_is_the_plain_loop():
    counts, steps = (2, 3, 2), 20_000  # That is more than one block of the schedules.
    rewards, moves = random_arrays(0, states=4, counts=counts)
    game = mc.TabularGame.from_arrays(rewards, moves, horizon=math.inf, discount=0.9)
    rng = np.random.default_rng(1)
    first = [rng.uniform(0, 9, (4, count)) for count in counts]
    rates = [lambda t: 0.01, lambda t: 1 / (10 + t), lambda t: 0.0]
    explorations = [lambda t: math.exp(-t / 9000), lambda t: 0.5, lambda t: 0.1]
    found = mc.independent_q(
        mc.parallel_env(game, max_cycles=steps),
        episodes=1,
        learning_rate=[0.01, rates[1], 0],
        exploration=[explorations[0], 0.5, 0.1],
        initial_q=first,
    )
    expected = plain_loop(rewards, moves, 0.9, steps, rates, explorations, first)
    for i, count in enumerate(counts):
        np.testing.assert_allclose(found.q_values[i, :, :count], expected[i], rtol=1e-9)


@pytest.mark.parametrize("method", [mc.independent_q, mc.correlated_q])
def test_a_schedule_for_each_is_the_shared_one_and_none_is_the_default(method, tmp_path):
    def learned(**options):
        method(awkward_game(0), episodes=200, **options).save(tmp_path / "q.h5")
        return mc.load_solution(tmp_path / "q.h5").q_values

    shared = learned(learning_rate=0.2, exploration=0.5)
    each = learned(learning_rate=np.array([0.2, 0.2]), exploration=(0.5, lambda t: 0.5))
    np.testing.assert_array_equal(each, shared)
    defaults = learned(learning_rate=[None, None], exploration=[None, None])
    np.testing.assert_array_equal(defaults, learned(exploration=None))


@pytest.mark.parametrize("make", [awkward_game, endless_game])
def test_a_runs_q_values_can_start_another(make):
    first = mc.independent_q(make(0), episodes=100)
    assert np.isnan(first.q_values).any()
    frozen = mc.independent_q(make(0), episodes=1, learning_rate=0, initial_q=first.q_values)
    np.testing.assert_array_equal(frozen.q_values, first.q_values)


@pytest.mark.parametrize("shape", [(), (2,), (2, 2), (2, 2, 2), (2, 2, 2, 2)])
def test_the_players_come_first_even_if_all_sizes_agree(shape):
    rewards, moves = random_arrays(0, states=2, counts=(2, 2))
    game = mc.TabularGame.from_arrays(1e6 + rewards, moves, horizon=2)
    first = np.random.default_rng(0).random(shape)
    found = mc.independent_q(game, episodes=1, learning_rate=0, initial_q=first).q_values
    for i in range(2):
        own = first[i] if first.ndim > 1 else first
        np.testing.assert_allclose(found[i], np.broadcast_to(own, (2, 2, 2)), atol=1e-8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learning_rate": [0.1]}, "learning_rate has 1 entries"),
        ({"exploration": [0.1, 2]}, r"exploration\[1\] is 2.0"),
        ({"exploration": [0.1, "high"]}, r"exploration\[1\] must be a number"),
        ({"initial_q": np.zeros((4, 3))}, r"give \[table\] \* 2"),
        ({"initial_q": np.zeros((2, 3, 4))}, r"player 0, .* \(4, 3\) by state .* has \(3, 4\)"),
        ({"initial_q": [np.zeros((4, 2))] * 2}, "for player 0"),
        ({"initial_q": [0, np.full((4, 2), np.nan)]}, "nan for player_1 at step 0, state 0"),
        ({"initial_q": []}, "initial_q must be"),
    ],
)
def test_options_of_the_wrong_shape_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        mc.independent_q(awkward_game(0), episodes=1, **options)
