import itertools
from fractions import Fraction

import numpy as np
import pytest

import markov_ce as mc

make = mc.TabularGame.from_rule


def actions(pot):
    return [["take", "wait"] if pot < 3 else ["take"], ["watch"]]


def step(pot, joint):
    if joint[0] == "take":
        return [(1.0, None, (pot, -pot))]
    return [(0.75, pot + 1, (0, 0)), (0.25, None, (-4, 4)), (0, 99, (0, 0))]


def test_a_rule_gives_the_tables_that_it_describes():
    game = make(1, actions, step, horizon=4)
    assert game.states == (1, 2, 3, None)
    assert game.actions == (("take", "wait"), ("watch",))
    assert game.spec.terminal.tolist() == [False, False, False, True]
    assert game.spec.legal[0][:3].tolist() == [[True, True], [True, True], [True, False]]
    rewards, transitions = game.to_arrays()
    assert rewards[0, :, :, 0, 0].tolist() == [[1, -1], [2, -1], [3, 0], [0, 0]]
    assert transitions[0, game.index(2), 1, 0].tolist() == [0, 0, 0.75, 0.25]


def test_the_env_pays_each_outcome_and_not_their_mean():
    game = make(1, actions, step, horizon=4)
    states, paid = game.sample(0, [0] * 4000, [[1, 0]] * 4000, np.random.default_rng(0))
    ended = states == game.index(None)
    assert ended.mean() == pytest.approx(0.25, abs=0.03)
    np.testing.assert_array_equal(paid[:, 0], np.where(ended, -4, 0))


def test_a_start_of_probability_zero_only_adds_the_state():
    game = make({3: 1.0, 1: 0.0}, actions, step, horizon=2)
    assert game.states == (3, 1, 2, None)
    assert game.initial.tolist() == [1, 0, 0, 0]


def test_a_game_that_never_ends_has_no_terminal_state():
    game = make("s", lambda s: [[0, 1]], lambda s, a: [(1, "s", [a[0] + 5])], horizon=2)
    assert game.states == ("s",)
    assert game.spec.reward_bounds.tolist() == [[5, 6]]


def broken_at_two(pot, joint):
    reward = None if (pot, joint[0]) == (2, "wait") else 0
    return [(0.5, min(pot + 1, 3), (0, reward)), (0.5, None, (0, 0))]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"start": [1]}, "hashable"),
        ({"start": None}, "start must be"),
        ({"start": {1: 0.5}}, "sum to 0.5"),
        ({"actions": [["take"], ["watch"]]}, "must be functions"),
        ({"step": lambda s, a: [(1, s, {0: 5.0, 1: -5.0})]}, "a list of 2 finite rewards"),
        ({"horizon": 0}, "horizon"),
        ({"actions": lambda s: ["take", "wait"]}, r"actions\(1\) gave"),
        ({"actions": lambda s: None}, r"actions\(1\) gave None"),
        ({"actions": lambda s: [["wait"]] * (1 + s)}, r"actions\(2\) gave"),
        ({"actions": lambda s: [["take"], []]}, "player 1 no legal action"),
        ({"step": lambda s, a: (1, None, (0, 0))}, r"step\(1, \('take', 'watch'\)\) gave"),
        ({"step": lambda s, a: None}, "gave None"),
        ({"step": lambda s, a: []}, "sum to 1"),
        ({"step": lambda s, a: [(1, [s], (0, 0))]}, "hashable"),
        ({"step": lambda s, a: [(1, s, (0,))]}, "2 finite rewards"),
        ({"step": lambda s, a: [(1, s, (0, np.nan))]}, "2 finite rewards"),
        ({"step": lambda s, a: [(1, s, {3, 4})]}, "2 finite rewards"),
        ({"step": lambda s, a: [(1, s, ("0", "1"))]}, "2 finite rewards"),
        ({"step": lambda s, a: [(1, s, (0, 10**400))]}, "2 finite rewards"),
        ({"step": lambda s, a: [(1, s, np.zeros((2, 2)))]}, "2 finite rewards"),
        ({"step": lambda s, a: [(None, s, (0, 0))]}, r"gave \(None, 1"),
        ({"step": lambda s, a: [(0.5, s, [0]), (0.5, s, [0, 0, 0])]}, r"gave \(0.5, 1, \[0\]\)"),
        ({"step": broken_at_two}, r"step\(2, \('wait', 'watch'\)\) gave \(0.5, 3, \[0, None\]\)"),
        ({"step": lambda s, a: [(0.9, s, (0, 0))]}, r"0.9 at state 1, .*\('take', 'watch'\)"),
        ({"step": lambda s, a: [(2, s, (0, 0)), (-1, s, (1, 0))]}, "is -1 at state 1"),
        ({"step": lambda s, a: [(np.nan, s, (0, 0))]}, "is nan at state 1"),
        ({"step": lambda s, a: [(1, s + 1, (0, 0))], "max_states": 50}, "max_states=50"),
        ({"actions": lambda s: [range(10)] * 20}, "would need .* TB"),
    ],
)
def test_a_bad_rule_is_refused_with_its_place(change, message):
    with pytest.raises(ValueError, match=message):
        make(**{"start": 1, "actions": actions, "step": step, "horizon": 2, **change})


def test_an_error_in_the_users_rule_stays_their_own():
    def broken(state, joint):
        yield 1.0, state, len(None)

    with pytest.raises(TypeError, match="NoneType"):
        make(1, actions, broken, horizon=1)


def test_a_rule_may_reuse_its_list_of_rewards():
    def reusing(state, joint):
        rewards = [0]
        for rewards[0] in (0, 10):
            yield 0.5, state, rewards

    assert make("s", lambda s: [["go"]], reusing, horizon=1).to_arrays()[0].item() == 5


@pytest.mark.parametrize("form", [list, np.array, iter, lambda x: list(map(Fraction, x))])
@pytest.mark.parametrize("noise", [0, 1])
def test_uneven_options_and_outcomes_land_in_their_own_rows(form, noise):
    def options(s):
        return [range(1 + s), range(3 - s), range(2)]

    def outcomes(s, joint):
        count = 1 + sum(joint) % 3
        return [
            (Fraction(1, count), t, np.add(joint, s + noise * t).tolist()) for t in range(count)
        ]

    def rule(s, joint):
        return [(chance, t, form(paid)) for chance, t, paid in outcomes(s, joint)]

    game = make(0, options, rule, horizon=1)
    [rewards], [transitions] = game.to_arrays()
    for s in range(3):
        for joint in itertools.product(*options(s)):
            chances, successors, paid = zip(*outcomes(s, joint), strict=True)
            row = (game.index(s), *joint)
            assert rewards[row] == pytest.approx(np.mean(paid, axis=0))
            assert transitions[row][list(map(game.index, successors))] == pytest.approx(chances)


def test_actions_that_are_indices_keep_their_numbers():
    game = make(0, lambda s: [[2, 0] if s else [1]], lambda s, a: [(1, 1, a)], horizon=1)
    assert game.actions == ((0, 1, 2),)
    assert game.to_arrays()[0][0, :, :, 0].tolist() == [[0, 1, 0], [0, 0, 2]]


def test_states_with_labels_of_their_own_do_not_widen_the_tables():
    def roads(town):
        return [[f"to {(town + k) % 500}" for k in (1, 2)]] * 2

    def drive(town, joint):
        return [(1, int(joint[0][3:]), [joint[0] == joint[1]] * 2)]

    game = make(0, roads, drive, horizon=1)
    assert (game.num_states, game.action_counts) == (500, (2, 2))
    assert game.actions_at(7) == ({0: "to 8", 1: "to 9"},) * 2
    policy = mc.ProductPolicy([np.tile([1, 0], (1, 500, 1)), np.tile([0, 1], (1, 500, 1))])
    assert mc.evaluate(game, policy).deviations[0][2:5] == (0, "to 1", "to 2")
    assert mc.lookup_table(game, policy)[1].actions == ("to 2", "to 3")
