"""A policy's agents in the env or the OpenSpiel game that its game was imported from."""

import dataclasses
import functools
import math
import pickle
import random

import numpy as np
import pyspiel
import pytest
from pettingzoo.classic.tictactoe import tictactoe

import markov_ce as mc

from audited_envs import Guessing
from foreign import Counter, Tables, Takeaway, timeless
from games import POLICIES, run


def assert_near(played, values):
    assert (abs(played.mean - values) <= 4 * played.stderr + 1e-9).all()


def reloaded(solution, folder):
    solution.save(folder / "solution.h5")
    return mc.load_solution(folder / "solution.h5")


@functools.cache
def solved_tic_tac_toe():
    return mc.solve_lp(mc.from_pettingzoo(tictactoe.env(), horizon=9))


@pytest.mark.slow
@pytest.mark.parametrize("is_saved", [False, True])
@pytest.mark.parametrize("seat", ["player_1", "player_2"])
def test_tic_tac_toe_never_loses_in_pettingzoos_own_loop(seat, is_saved, tmp_path):
    solution = reloaded(solved_tic_tac_toe(), tmp_path) if is_saved else solved_tic_tac_toe()
    env = tictactoe.env()
    agent = solution.agents(env)[seat]
    rng = np.random.default_rng(0)
    results = []
    for episode in range(300):
        env.reset(seed=episode)
        for name in env.agent_iter():
            observation, reward, terminated, truncated, info = env.last()
            if terminated or truncated:
                results += [reward] * (name == seat)
                env.step(None)
            elif name == seat:
                env.step(agent(observation, info))
            else:
                env.step(rng.choice(np.flatnonzero(observation["action_mask"])))
    assert (len(results), min(results), max(results)) == (300, 0, 1)


@pytest.mark.slow
def test_an_audit_finds_no_gain_against_tic_tac_toe():
    agents = solved_tic_tac_toe().agents(tictactoe.env)
    report = mc.audit(tictactoe.env, agents, steps=10_000, episodes=100, copies=3)
    assert report.values.tolist() == report.gains.tolist() == report.gaps_lower.tolist() == [0, 0]


@pytest.mark.slow
def test_leduc_plays_in_openspiel_for_its_exact_value(tmp_path):
    source = pyspiel.load_game("leduc_poker")
    solution = reloaded(mc.solve_nash(mc.from_openspiel(source)), tmp_path)
    played = mc.rollout(source, solution.agents(source), episodes=100_000)
    assert solution.values[0] == pytest.approx(-0.0856, abs=0.005)
    assert played.stderr[0] < 0.012
    assert_near(played, solution.values)


def test_kuhn_plays_its_own_strategy_on_openspiels_lists():
    source = pyspiel.load_game("kuhn_poker")
    solution = mc.solve_nash(mc.from_openspiel(source))
    agent = solution.agents(source)["player_1"]
    state = source.new_initial_state().child(2).child(1).child(1)  # A queen faces a bet.
    calls = [agent(state.information_state_tensor(1), {}) for _ in range(3000)]
    assert np.mean(calls) == pytest.approx(1 / 3, abs=0.04)


def playing(game, policy):
    return dataclasses.replace(run(game, 1), _policy=policy)


class OpenTakeaway(Takeaway):
    """Each agent sees all the moves so far."""

    def reset(self, seed=None, options=None):
        super().reset()
        self.moves = ()

    def step(self, action):
        self.moves += () if action is None else (action,)
        super().step(action)

    def observe(self, agent):
        return self.moves


@pytest.mark.parametrize("kind", POLICIES)
def test_any_policy_plays_a_turn_based_env_for_its_values(kind):
    game = mc.from_pettingzoo(OpenTakeaway(), horizon=7)
    policy = POLICIES[kind](game)
    played = mc.rollout(OpenTakeaway, playing(game, policy).agents(OpenTakeaway), episodes=500)
    assert_near(played, mc.evaluate(game, policy).values)


@pytest.mark.parametrize("kind", ["product", "visits"])
def test_an_outcome_that_the_imports_sample_missed_is_still_recognised(kind):
    game = mc.from_pettingzoo(Tables(noise=0), horizon=4, key=timeless, samples=3)
    assert (game.to_arrays()[1][0, :3, ..., :3] == 0).any()
    policy = POLICIES[kind](game)
    agents = playing(game, policy).agents(Tables())
    played = mc.rollout(Tables(noise=0, limit=4), agents, episodes=1000)
    expected = mc.rollout(mc.indexed_env(Tables(noise=0), game), policy, episodes=1000)
    assert played.mean == pytest.approx(expected.mean, abs=5 * played.stderr.max())


def test_actions_that_count_from_1_and_a_key_of_the_users(tmp_path):
    options = {"horizon": math.inf, "discount": 0.5, "key": timeless, "samples": 300}
    game = mc.from_pettingzoo(Tables(), **options)
    solution = mc.solve_lp(game)
    expected = mc.rollout(mc.indexed_env(Tables(), game), solution.policy, episodes=500)
    played = mc.rollout(Tables(), solution.agents(Tables()), episodes=500, discount=0.5)
    assert played.mean == pytest.approx(expected.mean, abs=4 * played.stderr.max())

    saved = reloaded(solution, tmp_path)
    with pytest.raises(ValueError, match="give the result as game="):
        saved.agents(Tables())
    again = mc.rollout(Tables(), saved.agents(Tables(), game=game), episodes=500, discount=0.5)
    assert (again.returns == played.returns).all()


def test_an_agent_counts_the_steps_that_it_is_not_shown():
    game = mc.from_pettingzoo(Counter(limit=3), key=lambda observations, step: 0)
    plan = np.eye(2)[[1, 0, 1], None]
    agents = playing(game, mc.ProductPolicy([plan, plan])).agents(Counter())
    assert [agents["a"](0, {}) for _ in range(6)] == [1, 0, 1, 1, 0, 1]
    with pytest.raises(ValueError, match="past the game's horizon"):
        mc.rollout(Counter(limit=4), agents)


def test_a_policy_that_reads_what_is_hidden_is_refused_and_one_that_does_not_plays():
    env = Counter(limit=2, private=True)
    game = mc.from_pettingzoo(env, reveal_state=True)
    with pytest.raises(ValueError, match=r"a must tell the state .* from the state"):
        playing(game, POLICIES["product"](game)).agents(env)
    assert mc.rollout(env, mc.solve_lp(game).agents(env), episodes=2).mean.tolist() == [2, 2]


def test_hidden_information_in_a_pettingzoo_env():
    def key(observations, step):
        return step, tuple(observations.values())

    class Staked(Guessing):
        """The hider's last action is the next stake, and the guesser does not see it."""

        def reset(self, seed=None, options=None):
            self.stake = 1
            return super().reset(seed)

        def step(self, actions):
            views, rewards, *rest = super().step(actions)
            rewards = {name: self.stake * reward for name, reward in rewards.items()}
            self.stake = actions["hider"]
            return {**views, "hider": self.stake}, rewards, *rest

    env = Staked(length=2, peeks=False)
    game = mc.from_pettingzoo(env, key=key)
    assert isinstance(game, mc.PartiallyObservableGame)
    solution = mc.solve_nash(game)
    assert_near(mc.rollout(env, solution.agents(env), episodes=2000), solution.values)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("nim(pile_sizes=1;2;3)", {}),
        ("goofspiel(num_cards=3)", {}),
        ("pig(winscore=4,diceoutcomes=3,horizon=8)", {"key": lambda state: (str(state), "mine")}),
    ],
)
@pytest.mark.quick_sample(every=2)
def test_openspiel_games_that_hide_nothing(name, options):
    source = pyspiel.load_game(name)
    solution = mc.solve_lp(mc.from_openspiel(source, **options))
    assert_near(mc.rollout(source, solution.agents(source), episodes=400), solution.values)


def test_an_agent_answers_in_the_middle_of_an_episode_and_after_pickling():
    source = pyspiel.load_game("nim(pile_sizes=1;2;4,is_misere=false)")
    solution = mc.solve_lp(mc.from_openspiel(source, horizon=math.inf, discount=0.99))
    agents = pickle.loads(pickle.dumps(solution.agents(source)))
    rng = random.Random(0)
    for _ in range(30):
        state = source.new_initial_state()
        while not state.is_terminal():
            last = state.clone()
            state.apply_action(rng.choice(state.legal_actions()))
        player = last.current_player()
        last.apply_action(agents[f"player_{player}"](last.observation_tensor(player), {}))
        assert last.returns()[player] == 1


def test_another_env_is_refused():
    solution = mc.solve_lp(mc.from_openspiel("nim(pile_sizes=1;2)"))
    with pytest.raises(ValueError, match="no state like OpenSpiel's"):
        solution.agents(pyspiel.load_game("tic_tac_toe"))
    with pytest.raises(ValueError, match=r"the agents \['a', 'b'\]"):
        solution.agents(Counter())
    with pytest.raises(ValueError, match="was not imported"):
        mc.solve_lp(mc.make_game("chicken")).agents(Counter())
