import itertools
import pickle
from functools import partial

import numpy as np
import pytest
from scipy.stats import binom

import markov_ce as mc

from games import catalogue_game, random_tables, run

STATES, ACTIONS = 4, 3


def options(rng, players):
    legal = rng.random((players, STATES, ACTIONS)) < 0.7
    legal[..., 1] = True
    return {
        "horizon": 3,
        "legal": legal,
        "terminal": np.arange(STATES) == 3,
        "initial": rng.dirichlet(np.ones(STATES)),
        "discount": rng.uniform(0.5, 1, players),
    }


def expanded(players, rule, **more):
    """The same game as a table, from its definition, one joint action at a time."""
    shape = (STATES, *[ACTIONS] * players)
    rewards, transitions = np.zeros((*shape, players)), np.zeros((*shape, STATES))
    for s, *joint in np.ndindex(shape):
        rewards[s, *joint], transitions[s, *joint] = rule(s, joint)
    return mc.TabularGame.from_arrays(rewards, transitions, **more)


def polymatrix(seed, players, offset=0.0, **changes):
    rng = np.random.default_rng(seed)
    edges = [e for e in rng.integers(players, size=(7, 2)).tolist() if e[0] != e[1]]
    pairs = rng.normal(size=(len(edges), STATES, ACTIONS, ACTIONS))
    unary = offset + rng.normal(size=(players, STATES, ACTIONS))
    moves = rng.dirichlet(np.ones(STATES), unary.shape)
    weights, more = rng.dirichlet(np.ones(players), STATES), options(rng, players) | changes

    def rule(s, a):
        paid = unary[range(players), s, a]
        for (i, j), table in zip(edges, pairs, strict=True):
            paid[i] += table[s, a[i], a[j]]
        return paid, weights[s] @ moves[range(players), s, a]

    game = mc.PolymatrixGame(edges, pairs, moves, rewards=unary, weights=weights, **more)
    return game, expanded(players, rule, **more)


def aggregative(seed, players, offset=0.0, shared=False, **changes):
    rng = np.random.default_rng(seed)
    loads = rng.integers(4, size=(players, ACTIONS))
    totals = loads.max(axis=1).sum() + 1
    paid = offset + rng.normal(size=(players, STATES, ACTIONS, totals))
    paid[:] = paid[0] if shared else paid
    moves, more = rng.dirichlet(np.ones(STATES), (STATES, totals)), options(rng, players) | changes

    def rule(s, a):
        total = loads[range(players), a].sum()
        return paid[range(players), s, a, total], moves[s, total]

    return mc.AggregativeGame(loads, paid[0] if shared else paid, moves, **more), expanded(
        players, rule, **more
    )


KINDS = pytest.mark.parametrize(
    "kind", [polymatrix, aggregative, partial(aggregative, shared=True)]
)


@KINDS
@pytest.mark.parametrize("players", [1, 2, 3, 4])
def test_the_oracle_is_that_of_the_expanded_table(kind, players):
    game, table = kind(players, players)
    policies, rng = random_tables(game, 0), np.random.default_rng(0)
    values, chances = rng.normal(size=(STATES, 3)), rng.dirichlet(np.ones(STATES))
    ours, theirs = (form.marginals(policies) for form in (game, table))
    for i, h, rewards in itertools.product(range(players), range(3), [True, False]):
        answers = (marginals.expect(i, h, values, rewards=rewards) for marginals in (ours, theirs))
        np.testing.assert_allclose(*answers, rtol=0, atol=1e-12)
    np.testing.assert_allclose(ours.advance(1, chances), theirs.advance(1, chances), atol=1e-12)
    for pair in zip(game.to_arrays(), table.to_arrays(), strict=True):
        np.testing.assert_allclose(*pair, rtol=0, atol=1e-12)
    outer, inner = game.spec.reward_bounds * [-1, 1], table.spec.reward_bounds * [-1, 1]
    assert (outer >= inner - 1e-12).all()


@KINDS
def test_certificates_and_rollouts_hold_on_the_expanded_table(kind):
    game, table = kind(0, 3)
    solution = run(pickle.loads(pickle.dumps(game)), 10)
    for form in (game, table):
        found = mc.evaluate(form, mc.MixturePolicy(solution.policy.iterates))
        np.testing.assert_allclose(found.gaps, solution.gaps, atol=1e-10)
        np.testing.assert_allclose(found.values, solution.values, atol=1e-10)
    for on, episodes in [(game, 50_000), (mc.parallel_env(game), 300)]:
        played = mc.rollout(on, solution.policy, episodes=episodes)
        assert (abs(played.mean - solution.values) < 4 * played.stderr).all()


@KINDS
def test_a_huge_offset_keeps_the_gap(kind):
    plain, far = (run(kind(1, 3, offset, terminal=None)[0], 10) for offset in (0.0, 1e9))
    np.testing.assert_allclose(far.gaps, plain.gaps, rtol=1e-4)
    steps = (plain.game.spec.discounts[:, None] ** np.arange(3)).sum(axis=1)
    np.testing.assert_allclose(far.values - 1e9 * steps, plain.values, atol=1e-4)


def test_the_others_load_is_binomial_among_many_players():
    players, top = 300, 120
    paid, stay = 1.0 * (np.arange(players + 1) >= top), np.ones((1, players + 1, 1))
    game = mc.AggregativeGame([[0, 1]] * players, [paid, paid], stay, horizon=1)
    q = game.marginals([np.array([[[0.7, 0.3]]])] * players).expect(150, 0, np.zeros((1, 1)))
    tails = binom.sf([top - 1, top - 2], players - 1, 0.3)
    np.testing.assert_allclose(q.ravel(), tails, rtol=1e-11)


@pytest.mark.parametrize("sharpness", [1, 300])
def test_the_tree_agrees_with_the_chain_where_loads_are_trimmed(sharpness):
    rng, players = np.random.default_rng(sharpness), 150
    loads = 1 + rng.integers(4, size=(players, 3))
    loads[7, 2] = 200  # One player can take the total far from where it is likely to be.
    totals = loads.max(axis=1).sum() + 1
    paid, moves = rng.normal(size=(2, 3, totals)), rng.dirichlet([1, 1], (2, totals))
    paid[..., :players] = np.nan  # Every load is at least 1.
    weights = rng.random((players, 1, 2, 3)) ** sharpness
    weights[7, ..., 2] = 0
    policies, values = list(weights / weights.sum(axis=-1, keepdims=True)), rng.normal(size=(2, 2))
    tree, chain = (
        mc.AggregativeGame(loads, given, moves, horizon=1).marginals(policies)
        for given in (paid, np.stack([paid] * players))
    )
    for i in range(players):
        np.testing.assert_allclose(
            tree.expect(i, 0, values), chain.expect(i, 0, values), atol=1e-12
        )


@pytest.mark.parametrize("name", ["network", "commons"])
@pytest.mark.parametrize("players", [2, 3, 5])
def test_no_action_is_dominant(name, players):
    (rewards,), _ = mc.make_game(name, players=players, horizon=1).to_arrays()
    for i in range(players):
        by_action = np.moveaxis(rewards[..., i], 1 + i, 1).reshape(len(rewards), 3, -1)
        assert not (by_action >= by_action.max(axis=1, keepdims=True)).all(axis=2).any()


def test_many_players_are_solved_evaluated_and_summarised():
    game = mc.make_game("commons", players=40, horizon=2)
    solution = mc.solve(game)
    assert solution.converged
    np.testing.assert_allclose(mc.evaluate(game, solution.policy).gaps, solution.gaps, atol=1e-10)
    assert "and 32 more players, whose gaps are no larger" in str(solution)
    assert f"with a mean of {solution.values.mean():.4g}." in str(solution)


@pytest.mark.parametrize("method", [mc.solve_lp, mc.solve_backward, mc.v_learning, mc.q_form])
def test_methods_that_need_the_table_name_the_one_to_use(method):
    arguments = {"iterations": 1} if method is mc.q_form else {}
    with pytest.raises(ValueError, match="Use solve,"):
        method(catalogue_game("network"), **arguments)


STAY = np.ones((2, 1, 2, 1))


@pytest.mark.parametrize(
    ("make", "arguments", "message"),
    [
        (mc.PolymatrixGame, ([[0, 2]], np.eye(2), STAY), r"edges\[0\] is \[0, 2\]"),
        (mc.PolymatrixGame, ([[1, 1]], np.eye(2), STAY), "two different players"),
        (mc.PolymatrixGame, ([0, 1], np.eye(2), STAY), "pairs of players"),
        (mc.PolymatrixGame, ([[0, 1]], np.eye(3), STAY), "edge_rewards has shape"),
        (mc.PolymatrixGame, ([[0, 1]], np.full((2, 2), np.nan), STAY), "edge_rewards holds nan"),
        (mc.PolymatrixGame, ([[0, 1]], np.eye(2), STAY / 2), r"\(0, 0, 0\) sums to 0.5"),
        (mc.AggregativeGame, ([[0, 0.5]], np.eye(2), np.ones((1, 2, 1))), "whole numbers"),
        (mc.AggregativeGame, ([[0, -1]], np.eye(2), np.ones((1, 2, 1))), "whole numbers"),
        (mc.AggregativeGame, ([[0, 2]], np.eye(2), np.ones((1, 2, 1))), r"= \(1, 3, 1\)"),
        (mc.AggregativeGame, ([[0, 1]], [[0, 0], [0, np.inf]], np.ones((1, 2, 1))), "holds inf"),
    ],
)
def test_bad_arrays_are_refused_with_the_place(make, arguments, message):
    with pytest.raises(ValueError, match=message):
        make(*arguments, horizon=2)


@KINDS
@pytest.mark.parametrize(("state", "action"), [(4, 1), (-1, 1), (0, 3), (0, -1), (0, 0)])
def test_a_play_that_is_not_legal_is_refused(kind, state, action):
    game, _ = kind(0, 1, legal=[np.tile([0, 1, 1], (STATES, 1))])
    with pytest.raises(ValueError, match="cannot be played"):
        game.sample(0, [state], [[action]], np.random.default_rng(0))
