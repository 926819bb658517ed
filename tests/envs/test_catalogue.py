import numpy as np
import pytest

import markov_ce as mc


@pytest.fixture(scope="module")
def soccer():
    return mc.make_game("soccer")


def outcomes(game, state, moves):
    joint = [names.index(move) for names, move in zip(game.actions, moves, strict=True)]
    rng = np.random.default_rng(0)
    states, rewards = game.sample(0, [game.index(state)] * 200, [joint] * 200, rng)
    return {(game.states[s], r) for s, r in zip(states, rewards[:, 0], strict=True)}


KICK_OFFS = [((1, 3), (2, 1), "A"), ((1, 3), (2, 1), "B")]


def test_soccer_has_littmans_size_and_start(soccer):
    assert (soccer.num_states, soccer.action_counts, soccer.horizon) == (760, (5, 5), 10)
    assert [soccer.initial[soccer.index(state)] for state in KICK_OFFS] == [0.5, 0.5]


@pytest.mark.parametrize(
    ("state", "moves", "expected"),
    [
        (((1, 1), (1, 2), "A"), ("E", "stand"), {(((1, 1), (1, 2), "B"), 0)}),
        (((1, 1), (1, 2), "B"), ("stand", "W"), {(((1, 1), (1, 2), "A"), 0)}),
        (
            ((1, 1), (1, 3), "A"),
            ("E", "W"),
            {(((1, 2), (1, 3), "A"), 0), (((1, 1), (1, 2), "B"), 0)},
        ),
        (((0, 0), (3, 4), "A"), ("W", "S"), {(((0, 0), (3, 4), "A"), 0)}),
        (((1, 0), (3, 4), "B"), ("W", "E"), {(((1, 0), (3, 4), "B"), 0)}),
        (((2, 0), (3, 4), "A"), ("W", "N"), {(state, 1) for state in KICK_OFFS}),
        (((2, 0), (1, 4), "B"), ("W", "E"), {(state, -1) for state in KICK_OFFS}),
    ],
)
def test_soccer_rules(soccer, state, moves, expected):
    assert outcomes(soccer, state, moves) == expected


def test_chicken_payoffs():
    rewards, _ = mc.make_game("chicken").to_arrays()
    assert rewards.tolist() == [[[[[6, 6], [2, 7]], [[7, 2], [0, 0]]]]]


@pytest.mark.parametrize("branching", [1, 3, 12])
def test_a_garnet_has_distinct_uniform_successors(branching):
    game = mc.make_game("garnet", states=12, actions=(20, 5, 4), branching=branching, horizon=1)
    rewards, transitions = game.to_arrays()
    assert game.action_counts == (20, 5, 4)
    assert ((transitions > 0).sum(-1) == branching).all()
    np.testing.assert_allclose(transitions.reshape(-1, 12).mean(0), 1 / 12, atol=0.015)
    assert 0 <= rewards.min() < 0.01 < 0.99 < rewards.max() <= 1


def test_a_garnet_follows_its_seed():
    one, same, other = (mc.make_game("garnet", seed=seed).spec.fingerprint for seed in (1, 1, 2))
    assert one == same != other


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("socer", {}, "Did you mean 'soccer'"),
        ("soccer", {"horizn": 3}, "Did you mean 'horizon'"),
        ("soccer", {"horizon": 0}, "horizon"),
        ("garnet", {"branching": 11}, "cannot exceed"),
        ("garnet", {"players": 3, "actions": (2, 2)}, "one for each player"),
        ("garnet", {"actions": 0}, "actions must be"),
        ("garnet", {"seed": -1}, "seed must be"),
        ("garnet", {"states": 10**10}, "would need .* TB"),
        ("garnet", {"players": 1000}, "would need .* TB"),
        ("garnet", {"players": 100, "actions": 1}, "at most 29"),
    ],
)
def test_bad_options_are_refused(name, options, message):
    with pytest.raises(ValueError, match=message):
        mc.make_game(name, **options)
