"""Cross-play among agents, and the table that it gives."""

import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pyspiel
import pytest

import markov_ce as mc

from audited_envs import Cycler, Guessing, always_1, coin
from games import awkward_game, matrix_game

RPS = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])
RPS_GAME = matrix_game(np.stack([RPS, -RPS], axis=-1))
NAMES = "rock", "paper", "scissors"
GUESSERS = {
    "hider": {"coin": coin, "cycle": Cycler(1, 2)},
    "guesser": [always_1, Cycler(1, 2), coin],
}


def hands():
    return {name: lambda observation, info, k=k: k for k, name in enumerate(NAMES)}


def test_a_cell_is_the_rollout_of_its_members_on_the_same_seeds():
    table = mc.crossplay(Guessing(), GUESSERS, episodes=40, seed=2)
    played = mc.rollout(Guessing(), {"hider": coin, "guesser": Cycler(1, 2)}, episodes=40, seed=2)
    assert (table.players, table.members) == (("hider", "guesser"), (("coin", "cycle"), (0, 1, 2)))
    assert (table.returns[0, 1] == played.returns).all()
    assert table.stderr[0, 1] == pytest.approx(played.returns.std(axis=0, ddof=1) / 40**0.5)
    assert table.values[1, :2, 1].tolist() == [3, 6]


def test_copies_and_threads_give_the_same_table():
    expected = mc.crossplay(Guessing(), GUESSERS, episodes=20).returns
    assert (mc.crossplay(Guessing, GUESSERS, episodes=20, copies=5).returns == expected).all()
    with ThreadPoolExecutor(3) as pool:
        for limit in (None, 600):
            table = mc.crossplay(Guessing(), GUESSERS, episodes=20, executor=pool, time_limit=limit)
            assert (table.returns == expected).all()


@pytest.mark.slow
def test_processes_take_lambdas_and_a_solutions_agents():
    source = pyspiel.load_game("kuhn_poker")
    agents = mc.solve_nash(mc.from_openspiel(source)).agents(source)
    members = {name: [agent, lambda observation, info: 1] for name, agent in agents.items()}
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        table = mc.crossplay(source, members, episodes=50, executor=pool)
    assert (table.returns == mc.crossplay(source, members, episodes=50).returns).all()


def test_an_agent_goes_on_with_fresh_draws_from_round_to_round():
    rng = np.random.default_rng(0)
    members = {"player_0": [lambda *_: int(rng.integers(3))], "player_1": [lambda *_: 0]}
    with ThreadPoolExecutor(1) as pool:
        in_rounds = mc.crossplay(RPS_GAME, members, episodes=50, executor=pool, time_limit=600)
    assert (in_rounds.returns == mc.crossplay(RPS_GAME, members, episodes=50).returns).all()


def test_an_agent_with_a_memory_can_meet_itself():
    shared = [Cycler(1, 2, 3), mc.mix([Cycler(1, 2, 3)])]
    table = mc.crossplay(Guessing(), {"hider": shared, "guesser": shared}, episodes=2)
    assert (table.values[..., 1] == 6).all()


def test_at_the_time_limit_all_cells_have_the_same_episodes():
    with ThreadPoolExecutor(1) as pool:
        for executor in (None, pool):
            table = mc.crossplay(Guessing(), GUESSERS, time_limit=1e-9, executor=executor)
            assert (table.returns.shape, table.stop_reason) == ((2, 3, 2, 2), "time_limit")
            assert "stopped at the time limit" in repr(table)


def test_the_game_of_a_sampled_table_is_an_estimate(tmp_path):
    table = pickle.loads(pickle.dumps(mc.crossplay(Guessing(), GUESSERS, episodes=30)))
    game = table.game
    assert (game.players, game.actions, game.horizon) == (table.players, table.members, 1)
    assert game.estimate.counts.tolist() == [[[30] * 3] * 2]
    pure = mc.ProductPolicy([[[1, 0]], [[0, 1, 0]]])
    found = mc.evaluate(game, pure)
    assert found.values == pytest.approx(table.values[0, 1])
    assert found.gaps[1] < found.gaps_95[1] < found.gaps[1] + 1
    mc.solve_nash(game).save(tmp_path / "meta.h5")
    assert "estimated tables only" in repr(mc.load_solution(tmp_path / "meta.h5"))


def test_the_game_of_an_exact_table_is_none_and_is_solved():
    pure = {name: mc.ProductPolicy([np.eye(3)[[k]]] * 2) for k, name in enumerate(NAMES)}
    table = mc.crossplay(RPS_GAME, {"player_0": pure, "player_1": pure})
    assert table.game.estimate is None
    strategies = mc.solve_nash(table.game).policy.strategies(table.game, 0)
    assert strategies["player_0"] == pytest.approx(dict.fromkeys(NAMES, 1 / 3))
    assert repr(table).splitlines()[:3] == [
        "Cross-play, exact",
        "player_0 \\ player_1             rock            paper         scissors",
        "rock                  0.0000, 0.0000  -1.0000, 1.0000  1.0000, -1.0000",
    ]


def test_a_table_from_estimated_tables_is_an_estimate_of_unknown_error():
    sampled = mc.crossplay(Guessing(), GUESSERS, episodes=5).game
    policy = mc.solve_nash(sampled).policy
    table = mc.crossplay(sampled, {"player_0": [policy], "player_1": [policy]})
    assert table.exact
    assert "estimated tables only" in repr(table)
    assert np.isinf(mc.evaluate(table.game, mc.ProductPolicy([[[1]]] * 2)).gaps_95).all()


def test_three_players_print_as_a_list_and_a_long_one_is_abridged():
    game = awkward_game(0, counts=(2, 2, 2))
    members = dict.fromkeys(game.spec.agent_names, [lambda observation, info: 0] * 3)
    lines = repr(mc.crossplay(game, members, episodes=2)).splitlines()
    assert lines[1].split() == ["player_0", "player_1", "player_2", "values"]
    assert lines[-2] == "and 3 more rows"


@pytest.mark.parametrize(
    ("populations", "message"),
    [
        ([hands()], "must be a dict"),
        ({"player_0": hands()}, "population of player_1 is None"),
        ({"player_0": hands(), "player_1": {}}, "at least one named agent"),
        ({"player_0": hands(), "player_l": hands()}, "player_1"),
        ({"player_0": hands(), "player_1": {"three": 3}}, "member 'three' of player_1"),
        ({"player_0": hands(), "player_1": [lambda: 0]}, r"player_1 failed.*cell \('rock', 0\)"),
    ],
)
def test_bad_populations(populations, message):
    with pytest.raises(ValueError, match=message):
        mc.crossplay(RPS_GAME, populations)


def test_a_games_own_names_serve_too():
    table = mc.crossplay(mc.make_game("chicken"), {"column": [lambda *_: 1], "row": [lambda *_: 0]})
    assert table.values.tolist() == [[[2, 7]]]


def test_a_policy_is_refused_in_a_users_env():
    members = {"hider": [mc.ProductPolicy([[[1, 0, 0]]] * 2)], "guesser": [always_1]}
    with pytest.raises(ValueError, match=r"solution\.agents\(env\)"):
        mc.crossplay(Guessing(), members)
