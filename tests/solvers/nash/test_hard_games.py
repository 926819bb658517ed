"""`solve_nash` on wide and degenerate stages, rare actions, renumberings and penalties."""

import itertools
import math

import numpy as np
import pytest

import markov_ce as mc
from markov_ce._support.threads import HaltedError, halt_flag, thread_pool
from markov_ce.solvers.nash.bimatrix import equilibrium as bimatrix
from markov_ce.solvers.nash.stage_games import StageGames
from markov_ce.solvers.nash.stationary.jumps import shorten_jumps
from markov_ce.solvers.nash.symmetry.reduced_game import ReducedGame
from markov_ce.solvers.nash.symmetry.swaps import Symmetry

from games import matrix_game, small_game
from renumbering import renumbered

HORIZONS = [{"horizon": 1}, {"horizon": 3}, {"horizon": math.inf, "discount": 0.9}]


def all_pay(prize):
    bid, rival = np.ogrid[:prize, :prize]
    paid = prize * ((bid > rival) + (bid == rival) / 2) - bid
    return paid, paid.T


def price_war(prices):
    price, rival = np.ogrid[:prices, :prices]
    paid = price / prices * (1 + 4 * ((price < rival) + (price == rival) / 2))
    return paid, paid.T


def blotto(troops, rivals):
    def plans(count):
        return np.array(
            [p for p in itertools.product(range(count + 1), repeat=3) if sum(p) == count]
        )

    paid = np.sign(plans(troops)[:, None] - plans(rivals)).sum(axis=2)
    return paid, -paid


def rock_paper_scissors(count):
    lead = (np.arange(count)[:, None] - np.arange(count)) % count
    paid = np.where(lead % 2, 1, -1) * (lead > 0)
    return paid, -paid


def assert_is_equilibrium(row, column, x, y, room=1e-9):
    for strategy in (x, y):
        assert strategy.min() >= 0
        assert strategy.sum() == pytest.approx(1)
    assert (row @ y).max() - x @ row @ y < room
    assert (x @ column).max() - x @ column @ y < room


@pytest.mark.parametrize("options", HORIZONS)
@pytest.mark.parametrize(
    ("payoffs", "is_symmetric"),
    [
        (all_pay(41), True),
        (price_war(200), True),
        (blotto(12, 12), True),
        (blotto(14, 11), False),
        (rock_paper_scissors(33), True),
    ],
)
def test_a_wide_stage_of_two_players_is_solved(payoffs, is_symmetric, options):
    found = mc.solve_nash(matrix_game(np.stack(payoffs, axis=-1), **options))
    x, y = (table.reshape(-1, table.shape[-1])[0] for table in found.policy.tables)
    assert found.converged
    assert_is_equilibrium(*payoffs, x, y)
    assert np.array_equal(x, y) == is_symmetric
    assert ("Symmetry was imposed" if is_symmetric else "No symmetry was imposed") in str(found)


@pytest.mark.parametrize("is_symmetric", [False, True])
def test_scattered_penalties_leave_a_wide_stage_its_digits(is_symmetric, monkeypatch):
    monkeypatch.delattr(bimatrix, "exact_equilibrium")  # It would take minutes.
    row, column = price_war(100)
    row = np.where(np.random.default_rng(0).random(row.shape) < 0.02, -1e12, row)
    column = row.T if is_symmetric else column
    found = mc.solve_nash(matrix_game(np.stack([row, column], axis=-1)))
    assert_is_equilibrium(row, column, *map(np.ravel, found.policy.tables))


def test_a_third_player_with_no_choice_leaves_a_stage_of_two():
    row, column = price_war(100)
    rewards = np.stack([row, 0 * row, column], axis=-1)[None, :, None]
    game = mc.TabularGame.from_arrays(rewards, np.ones((1, 100, 1, 100, 1)), horizon=1)
    x, _, y = map(np.ravel, mc.solve_nash(game).policy.tables)
    assert_is_equilibrium(row, column, x, y)


def test_three_players_may_mix_over_many_actions():
    paid = rock_paper_scissors(33)[0]
    first = paid[:, :, None] + paid[:, None, :]
    rewards = np.stack([first, first.transpose(1, 0, 2), first.transpose(2, 1, 0)], axis=-1)
    game = mc.TabularGame.from_arrays(rewards[None], np.ones((1, 33, 33, 33, 1)), horizon=1)
    assert np.ravel(mc.solve_nash(game).policy.tables) == pytest.approx([1 / 33] * 99)


@pytest.mark.parametrize("is_exact", [False, True])
@pytest.mark.quick_sample(every=10)
@pytest.mark.parametrize("seed", range(150))
def test_the_pivots_end_in_degenerate_games(seed, is_exact, monkeypatch):
    if is_exact:
        monkeypatch.setattr(bimatrix, "_in_floating_point", lambda *_: None)
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 16, 2) if seed % 3 else [rng.integers(1, 16)] * 2
    row, column = rng.integers(0, rng.integers(2, 5), (2, *shape)) / 3
    row[rng.random(shape) < 0.1 * (seed % 5 == 0)] = -1e12
    sides = [row, -row.T if seed % 3 == 1 else column.T][: 2 if seed % 3 else 1]
    found = bimatrix.bimatrix_equilibrium(sides, rng.random(len(sides[-1])), 1e-12)
    for k, side in enumerate(sides):
        values = side @ found[k - 1]
        assert found[k].sum() == pytest.approx(1)
        assert values[found[k] > 0] == pytest.approx(values.max(), rel=1e-12, abs=1e-9)


def test_the_pivots_stop_when_the_run_is_cut_short(monkeypatch):
    pivots = []

    def exchange(*_):
        pivots.append(1)
        halt_flag()[0] = True

    monkeypatch.setattr("markov_ce.solvers.nash.bimatrix.tableaux._exchange", exchange)
    with thread_pool(1), pytest.raises(HaltedError):
        bimatrix.bimatrix_equilibrium([1.0 * rock_paper_scissors(33)[0]], np.ones(33), 1e-12)
    assert len(pivots) == 1


@pytest.mark.parametrize("options", HORIZONS)
@pytest.mark.parametrize("rare", [5e-3, 1e-4, 1e-6, 1e-8])
def test_a_start_next_to_an_equilibrium_with_a_rare_action_ends_there(rare, options):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x, y = known = np.zeros((2, 5))
        for strategy in known:
            strategy[rng.permutation(5)[:3]] = [rare, *(1 - rare) * rng.dirichlet([3, 3])]
        row, column = rng.random((2, 5, 5))
        row -= (row @ y + rng.uniform(0.01, 0.3, 5) * (x == 0))[:, None]
        column -= x @ column + rng.uniform(0.01, 0.3, 5) * (y == 0)
        start = (known + rng.uniform(-1e-6 * (seed % 2), 1e-6, known.shape)).clip(0)
        start = mc.ProductPolicy((start / start.sum(axis=1, keepdims=True))[:, None])
        game = matrix_game(np.stack([row, column], axis=-1), **options)
        for table, strategy in zip(
            mc.solve_nash(game, start=start).policy.tables, known, strict=True
        ):
            assert abs(table - strategy).max() < 1e-5, seed


def symmetric_game(seed):
    """States have an entry for each player, and one game in four is spoilt by a small bonus."""
    rng = np.random.default_rng([seed, 6])
    players, count = int(rng.choice([2, 2, 3])), int(rng.integers(2, 4))
    paid = rng.random((2, players + 1, count, players * count))

    def step(state, joint):
        total = sum(joint)
        rewards = [paid[own, sum(state), a, total] for own, a in zip(state, joint, strict=True)]
        rewards[0] += 0.01 * (seed % 4 == 3) * joint[0]
        return [(0.5, state, rewards), (0.5, tuple(a % 2 for a in joint), rewards)]

    def actions(state):
        return [range(own * (count > 2), count) for own in state]

    horizon = math.inf if seed % 3 else 3
    return mc.TabularGame.from_rule((0,) * players, actions, step, horizon=horizon, discount=0.7)


@pytest.mark.quick_sample(every=11)
@pytest.mark.parametrize("seed", range(200))
def test_renumbering_changes_no_symmetry(seed):
    game = symmetric_game(seed)
    found, other = mc.solve_nash(game), mc.solve_nash(renumbered(game, seed))
    assert found.converged
    assert other.converged
    assert mc.evaluate(game, other.policy).state_gaps.max() < 1e-7
    is_symmetric = seed % 4 < 3 or game.num_players == 3
    assert found.settings["symmetric"] == other.settings["symmetric"] == is_symmetric
    for state in game.states if is_symmetric else ():
        own = other.policy.strategies(game, state)[game.players[-1]]
        mirror = other.policy.strategies(game, (*state[:-2], state[-1], state[-2]))
        assert own == pytest.approx(mirror[game.players[-2]])


@pytest.mark.parametrize(
    ("names", "flipped", "is_symmetric"),
    [
        (["ab", "ba"], True, True),
        (["ab", "ba"], False, False),
        (["ab", "cd"], False, True),
        (["ab", "cd"], True, False),
        (["ab", "ca"], True, True),
        (["ab", "ca"], False, True),
    ],
)
def test_players_are_matched_by_the_labels_they_share(names, flipped, is_symmetric):
    chicken = np.array([[(6, 6), (2, 7)], [(7, 2), (0, 0)]])[:, :: -1 if flipped else 1]
    found = mc.solve_nash(matrix_game(chicken, action_names=list(map(list, names))))
    assert found.settings["symmetric"] == is_symmetric
    assert found.values == pytest.approx([14 / 3] * 2) or not is_symmetric


def test_states_that_number_their_own_actions_may_be_symmetric():
    def actions(state):
        moves = [(state, "swerve"), (state, "dare")]
        return [moves, moves[::-1]]

    def step(state, joint):
        dares = [move == "dare" for _, move in joint]
        paid = np.array([[(6, 6), (2, 7)], [(7, 2), (0, 0)]])[int(dares[0]), int(dares[1])]
        return [(1, (state + 1) % 12, paid)]

    game = mc.TabularGame.from_rule(0, actions, step, horizon=3)
    assert game.spec.labels.state_actions
    assert mc.solve_nash(game).values == pytest.approx([14, 14])


@pytest.mark.quick_sample(every=21)
@pytest.mark.parametrize("seed", range(500))
def test_a_move_with_a_penalty_is_as_good_as_illegal(seed):
    rng = np.random.default_rng([seed, 35])
    game = small_game(seed, horizon=math.inf if seed % 2 else None)
    spec, mover = game.spec, int(rng.integers(game.num_players))
    copied = np.append(np.arange(game.action_counts[mover]), 0)
    rewards, moves = (table[0].take(copied, axis=1 + mover) for table in game.to_arrays())
    new = (slice(None),) * (1 + mover) + (-1,)
    rewards[new] = rng.uniform(0, 4, rewards[new].shape)
    moves[new] = rng.dirichlet([1] * game.num_states, moves[new].shape[:-1])
    penalty = 10 ** rng.uniform(3, 12)
    assert penalty > np.ptp(rewards[..., mover]) * spec.lengths()[mover]
    rewards[new][..., mover] -= penalty

    def with_move(is_legal):
        legal = list(spec.legal)
        legal[mover] = np.c_[legal[mover], is_legal]
        options = {"horizon": game.horizon, "discount": spec.discounts, "legal": legal}
        return mc.TabularGame.from_arrays(rewards, moves, **options)

    offered = rng.random(game.num_states) < 0.7
    offered[rng.integers(game.num_states)] = True
    found, plain = mc.solve_nash(with_move(offered)), with_move(offered & False)
    assert found.converged
    gaps = mc.evaluate(plain, found.policy, deviations=0).state_gaps
    assert (mc.solve_nash(plain).targets >= gaps.T).all()


def test_a_jump_is_shortened_to_the_stage_equilibrium_with_the_nearest_values():
    """Each state is a battle of the sexes, whose equilibria pay (2, 1), (1, 2) and (2/3, 2/3)."""
    states = 40
    rewards = np.tile([[[2, 1], [0, 0]], [[0, 0], [1, 2]]], (states, 1, 1, 1))
    moves = np.full((states, 2, 2, states), 1 / states)
    game = mc.TabularGame.from_arrays(rewards, moves, horizon=math.inf, discount=0)
    reduced = ReducedGame(Symmetry.none(game))
    stages = StageGames(reduced, reduced.prepared.step())
    first = np.tile([1.0, 0.0], (states, 2, 1))
    options = {"weights": reduced.uniform_strategies(), "tolerance": 1e-12}
    found = stages.equilibria(np.zeros((states, 2)), near=first, guesses=first[None], **options)

    values = found.values.copy()
    values[3] = values[3, ::-1]
    values[17] = found.values.min() / 2
    rng = np.random.default_rng(0)
    shorten_jumps(stages, found, np.array([3, 17, 30]), values, rng=rng, **options)
    expected = first.copy()
    expected[3] = [[0, 1], [0, 1]]
    expected[17] = [[2 / 3, 1 / 3], [1 / 3, 2 / 3]]
    np.testing.assert_allclose(found.x, expected, atol=1e-9)


@pytest.mark.slow
def test_a_large_sparse_game_settles():
    game = mc.make_game("garnet", states=300, horizon=math.inf, discount=0.95)
    found = mc.solve_nash(game)
    assert mc.evaluate(game, found.policy).state_gaps.max() < 1e-8
