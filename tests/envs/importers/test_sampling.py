import itertools
import json
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pettingzoo.sisl.pursuit import pursuit
from typer.testing import CliRunner

import markov_ce as mc
from markov_ce.cli.app import app

from foreign import Counter, Tables, timeless


def estimated(env, **options):
    return mc.from_pettingzoo(env, **{"horizon": 4, "key": timeless, "samples": 25, **options})


def truth_of(env, game):
    rewards, moves, start = env.arrays(game)
    options = {"horizon": game.horizon, "initial": start, "terminal": game.spec.terminal}
    return mc.TabularGame.from_arrays(rewards, moves, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "options"),
    [
        ({}, {}),
        ({"limit": 4}, {}),
        ({"limit": 4, "terminates": True}, {}),
        ({"limit": 3, "terminates": True}, {"horizon": 3}),
        ({"limit": 3}, {"horizon": math.inf, "discount": 0.9}),
        ({"limit": math.inf}, {"horizon": math.inf, "discount": 0.9}),
    ],
)
def test_the_tables_are_the_envs_own_however_it_keeps_time(limit, options):
    env = Tables(**limit)
    game = estimated(env, samples=400, **options)
    live, counts = ~game.spec.terminal, game.estimate.counts
    assert counts.shape == (4, 2, 3)
    assert (counts[live].min(), counts[~live].max()) == (400, 0)
    assert counts.sum() <= env.total_steps < 2 * 400 * 18
    errors = 4.5 * 0.5 / np.sqrt(counts[live])[..., None]
    *tables, start = env.arrays(game)
    for found, true in zip(game.to_arrays(), tables, strict=True):
        assert (abs(found[0][live] - true[live]) < errors).all()
    assert game.initial == pytest.approx(start, abs=0.03)
    assert game.estimate.resets >= 1000


@pytest.mark.slow
def test_a_state_that_is_first_met_at_the_last_step_forgets_the_clocks_endings():
    # The direct way to state 2 is rare, and the way through state 1 is sure.
    moves = np.zeros((3, 1, 3))
    moves[0, 0], moves[1:, 0, 2] = [0, 0.98, 0.02], 1
    truth = mc.TabularGame.from_arrays(np.arange(3.0).reshape(3, 1, 1), moves, horizon=3)
    env = mc.parallel_env(truth, observation="index")
    game = mc.from_pettingzoo(
        env,
        horizon=3,
        key=lambda seen, step: int(seen["player_0"][1]),
        samples=150,
    )
    assert game.to_arrays()[1][0, game.index(2), 0, game.index(2)] == 1


@pytest.mark.slow
def test_steering_finds_the_end_of_a_long_corridor():
    def step(cell, joint):
        onward = min(cell + 1, 39) if joint == (cell % 2, cell % 3) else 0
        return [(0.9, onward, [cell, 0]), (0.1, cell, [cell, 0])]

    truth = mc.TabularGame.from_rule(
        0, lambda _: [range(2), range(3)], step, horizon=math.inf, discount=0.9
    )
    env = mc.parallel_env(truth, observation="index", max_cycles=60)
    game = mc.from_pettingzoo(env, horizon=math.inf, discount=0.9, samples=5)
    assert (game.num_states, game.estimate.counts.min()) == (40, 5)
    assert game.estimate.counts.sum() < 40_000  # Random play would take about 6⁴⁰ steps.


def test_the_same_seed_gives_the_same_game_from_a_used_env():
    env = Tables()
    first, other, again = (estimated(env, seed=seed) for seed in (1, 2, 1))
    assert first.spec.fingerprint == again.spec.fingerprint != other.spec.fingerprint
    assert np.array_equal(first.initial, again.initial)


def test_too_few_steps_are_refused_with_the_numbers():
    env = Tables()
    with pytest.raises(ValueError, match=r"max_steps=12 was not enough.* 18 have fewer than 25"):
        estimated(env, max_steps=12)
    assert env.total_steps == 12


def test_a_reward_at_the_time_limit_does_not_pass_for_chance():
    with pytest.raises(ValueError, match="the rewards depend on the step"):
        estimated(Counter(limit=6, pay=lambda step: step == 6), horizon=6)


@pytest.mark.slow
def test_gaps_95_shrinks_with_the_samples_and_is_infinite_with_too_few():
    truth = mc.make_game("garnet", states=20, actions=3, horizon=3).replace(initial=[0.05] * 20)
    env = mc.parallel_env(truth, observation="index")
    found = []
    for samples in (1, 3, 40):
        game = estimated(env, horizon=3, key=lambda seen, _: seen["player_0"][1], samples=samples)
        found.append(mc.evaluate(game, mc.solve_lp(game).policy, resamples=40).gaps_95.max())
    assert math.inf == found[0] > found[1] > 2 * found[2]


@pytest.mark.slow
def test_gaps_95_covers_the_true_gap_that_the_certificate_misses():
    true_gaps, estimates = [], []
    for seed in range(15):
        game = estimated(env := Tables(seed), seed=seed)
        solution = mc.solve_lp(game)
        assert solution.gap < 1e-9
        true_gaps += list(
            mc.evaluate(truth_of(env, game), mc.JointPolicy(solution.policy.joint)).gaps
        )
        estimates += list(mc.evaluate(game, solution.policy, resamples=60).gaps_95)
    assert np.mean(true_gaps) > 0.03
    assert np.mean(np.array(estimates) >= true_gaps) >= 0.95


@pytest.mark.slow
def test_gaps_95_is_the_quantile_of_a_beta_distribution_in_a_one_shot_bet():
    from scipy.stats import beta

    def step(state, joint):
        return [(0.5, None, [1]), (0.5, None, [0])] if joint[0] else [(1, None, [0])]

    truth = mc.TabularGame.from_rule(0, lambda _: [range(2)], step, horizon=1)
    game = mc.from_pettingzoo(mc.parallel_env(truth), horizon=1, samples=300)
    plays = game.estimate.counts[0, 1]
    wins = plays * game.to_arrays()[0][0, 0, 1, 0]
    never = mc.ProductPolicy([np.tile([1.0, 0.0], (1, 2, 1))])
    found = mc.evaluate(game, never, resamples=1000).gaps_95
    assert found == pytest.approx([beta.ppf(0.95, wins, plays - wins)], abs=0.015)
    assert mc.evaluate(truth, never).gaps_95 is None


@pytest.mark.slow
def test_every_kind_of_policy_has_gaps_95_and_every_printed_gap_its_caveat(tmp_path):
    game = estimated(Tables(), key=lambda seen, step: seen["a"])
    solutions = [mc.solve(game), mc.solve_lp(game), mc.solve_best(game)]
    found = [mc.evaluate(game, solution.policy, resamples=5) for solution in solutions]
    assert all((copy.gaps_95 > copy.gaps).any() for copy in pickle.loads(pickle.dumps(found)))
    solutions[1].save(file := str(tmp_path / "s.h5"))
    printed = [CliRunner().invoke(app, [word, file]).stdout for word in ("show", "evaluate")]
    plot = mc.plot_convergence(solutions[0]).get_ylabel()
    for shown in [*solutions, *found, mc.payoff_set(game), *printed, plot]:
        assert "for the estimated tables only" in str(shown)
    as_json = json.loads(CliRunner().invoke(app, ["evaluate", file, "--json"]).stdout)
    assert as_json["gaps_95"] == pytest.approx(mc.evaluate(game, solutions[1].policy).gaps_95)
    loaded = mc.load_solution(file).game.estimate
    assert np.array_equal(loaded.counts, game.estimate.counts)
    assert (loaded.resets, game.replace(initial={1: 1}).estimate.resets) == (
        game.estimate.resets,
        0,
    )


@pytest.mark.parametrize("method", [mc.solve_lp, lambda game: mc.solve_lp(game).policy])
def test_a_sweeps_rows_and_curves_say_which_games_are_estimated(method):
    games = {"sampled": lambda: estimated(Tables()), "exact": "chicken"}
    with ThreadPoolExecutor(1) as pool:
        rows = mc.sweep(games, methods={"LP": method}, seeds=[0], executor=pool)
    assert [row.estimated for row in rows] == [True, True, False, False]
    labels = [line.get_label() for line in mc.plot_curves(rows, x="seconds").lines]
    assert labels == ["LP (estimated game) on sampled", "LP on exact"]


@pytest.mark.slow
def test_pursuit_earns_its_value_in_the_real_env():
    env = pursuit.parallel_env(x_size=3, y_size=2, n_pursuers=1, n_evaders=1, obs_range=3)
    layers = env.unwrapped.env

    def positions(observations, step):
        pieces = itertools.chain(layers.pursuer_layer.allies, layers.evader_layer.allies)
        return tuple(tuple(piece.current_position().tolist()) for piece in pieces)

    # The pursuer cannot see an evader who is two cells away.
    game = mc.from_pettingzoo(env, horizon=3, key=positions, samples=40, reveal_state=True)
    solution = mc.solve_lp(game)
    played = mc.rollout(mc.indexed_env(env, game), solution.policy, episodes=1000)
    assert played.mean == pytest.approx(solution.values, abs=6 * played.stderr[0])
    assert played.stderr[0] < abs(solution.values[0]) / 30
