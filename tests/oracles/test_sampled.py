from types import SimpleNamespace

import numpy as np
import pytest

import markov_ce as mc

from games import PENNIES, awkward_game, matrix_game, random_tables, run

GAME = awkward_game(0, states=30)
VALUES = np.random.default_rng(0).normal(size=(30, 2))


def in_round_one(oracles):
    for oracle, table in zip(oracles.values(), random_tables(GAME, 0), strict=True):
        oracle.submit(1, table)
    return oracles["player_0"]


@pytest.mark.parametrize(
    "ask",
    [
        lambda o: o.query(1, 1, VALUES),
        lambda o: o.reward(1, 1),
        lambda o: o.transition(1, 1, VALUES),
    ],
)
def test_the_error_falls_as_one_over_the_root_of_the_draws(ask):
    exact, draws = ask(in_round_one(mc.make_oracles(GAME))), [10, 100, 1000, 10_000]
    errors = [
        np.sqrt(np.mean((ask(in_round_one(mc.make_sampled_oracles(GAME, draws=n))) - exact) ** 2))
        for n in draws
    ]
    assert np.polyfit(np.log(draws), np.log(errors), 1)[0] == pytest.approx(-0.5, abs=0.08)


def test_it_only_samples_and_its_columns_share_their_draws():
    simulator = SimpleNamespace(
        spec=GAME.spec, sample=GAME.sample, marginals=lambda policies: 1 / 0
    )
    oracle = in_round_one(mc.make_sampled_oracles(simulator, draws=3))
    answer = oracle.query(1, 0, VALUES[:, [0, 0]])
    np.testing.assert_array_equal(answer[..., 0], answer[..., 1])
    assert (answer != oracle.query(1, 0, VALUES[:, [0, 0]])).any()


@pytest.mark.parametrize("seed", range(6))
def test_solve_says_converged_only_on_the_exact_certificate(seed):
    game = matrix_game(PENNIES)
    oracles = mc.make_sampled_oracles(game, draws=10, seed=seed)
    solution = mc.solve(game, oracles=oracles, target_gap=0.02)
    assert solution.converged
    assert solution.gaps == pytest.approx(mc.evaluate(game, solution.policy).gaps, abs=1e-12)


def test_a_run_follows_the_seed_and_not_the_threads():
    one, same, other = (
        run(GAME, 5, oracles=mc.make_sampled_oracles(GAME, draws=5, seed=seed), threads=threads).gap
        for seed, threads in [(1, 1), (1, 2), (2, 1)]
    )
    assert one == same != other


def test_bad_draws_are_refused():
    with pytest.raises(ValueError, match="draws must be"):
        mc.make_sampled_oracles(GAME, draws=0)
