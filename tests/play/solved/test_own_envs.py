"""A policy's agents in the game's own envs."""

import copy
import dataclasses
import math
import pickle

import numpy as np
import pytest
from pettingzoo.utils import parallel_to_aec

import markov_ce as mc

from games import CHICKEN, POLICIES, awkward_game, endless_game, matrix_game, run, taking_turns
from private_games import tiger, tiny_game


def solution_with(game, policy):
    return dataclasses.replace(run(game, 1), _policy=policy)


def own_loop(env, agents, episodes, *, resets=True, infos=True):
    returns = np.zeros((episodes, len(agents)))
    for episode, total in enumerate(returns):
        observations, shown = env.reset(seed=episode)
        for agent in agents.values() if resets else ():
            agent.reset()
        discounts = np.ones(len(agents))
        while env.agents:
            actions = {
                name: agents[name](observations[name], shown[name] if infos else {})
                for name in env.agents
            }
            observations, rewards, _, _, shown = env.step(actions)
            total += discounts * list(rewards.values())
            discounts *= env.game_spec.discounts
    return returns


def assert_near(returns, values):
    errors = returns.std(axis=0) / len(returns) ** 0.5
    assert (abs(returns.mean(axis=0) - values) <= 4 * errors + 1e-3).all()


@pytest.mark.parametrize("kind", ["product", "joint", "mixture", "visits"])
def test_the_agents_earn_the_policys_values(kind):
    game = awkward_game(1)
    policy = POLICIES[kind](game)
    played = mc.rollout(game, solution_with(game, policy).agents(game), episodes=1000)
    assert_near(played.returns, mc.evaluate(game, policy).values)


@pytest.mark.parametrize("observation", ["one_hot", "index", "dict"])
@pytest.mark.parametrize("game", [awkward_game(2), endless_game(2)], ids=["finite", "infinite"])
def test_the_observations_serve_as_well_as_the_infos(game, observation):
    env = mc.parallel_env(game, observation=observation)
    solution = run(game, 5)
    with_infos = own_loop(env, solution.agents(env), 30)
    assert (own_loop(env, solution.agents(env), 30, infos=False) == with_infos).all()
    assert (own_loop(env, solution.agents(env, seed=1), 30) != with_infos).any()


@pytest.mark.parametrize("resets", [True, False])
def test_a_correlated_policys_agents_share_only_the_seed(resets):
    env = mc.parallel_env(matrix_game(CHICKEN))
    solution = solution_with(env.game, taking_turns())
    apart = {
        name: pickle.loads(pickle.dumps(solution)).agents(env)[name] for name in env.possible_agents
    }
    assert (own_loop(env, apart, 100, resets=resets).sum(axis=1) == 9).all()
    apart["player_1"] = solution.agents(env, seed=1)["player_1"]
    assert (own_loop(env, apart, 100).sum(axis=1) != 9).mean() > 0.3


class Logged:
    def __init__(self, agent):
        self.agent = agent

    def reset(self):
        self.agent.reset()

    def __call__(self, observation, info):
        return self.agent(observation, info)


def in_turns():
    game = matrix_game(CHICKEN, horizon=2)
    coin = mc.JointPolicy([[[0, 0.5], [0.5, 0]]])
    return game, solution_with(game, coin).agents(game)


@pytest.mark.parametrize(
    ("wrap", "copies"),
    [(Logged, 1), (Logged, 3), (lambda agent: lambda *view: agent(*view), 1)],
)
def test_a_users_wrapper_keeps_the_correlation(wrap, copies):
    game, agents = in_turns()
    members = {"player_0": [wrap(agents["player_0"])], "player_1": [agents["player_1"]] * 2}
    returns = mc.crossplay(game, members, episodes=30, copies=copies).returns
    assert (returns.sum(axis=-1) == 18).all()
    assert set(returns.ravel()) == {4, 9, 14}


def test_a_wrapper_that_hides_the_memory_is_refused_among_copies():
    game, agents = in_turns()
    hidden = {name: lambda *view, agent=agent: agent(*view) for name, agent in agents.items()}
    with pytest.raises(ValueError, match="several episodes at once"):
        mc.rollout(game, hidden, copies=2)


def test_the_correlation_holds_within_a_mix_in_a_users_loop():
    game, agents = in_turns()
    env = mc.parallel_env(game)
    mixed = mc.mix([agents["player_0"], lambda *_: 0], seed=0)
    totals = []
    for _ in range(60):
        total = own_loop(env, {**agents, "player_0": mixed}, 1).sum()
        totals += [total] * (mixed.agent is agents["player_0"])
    assert 15 < totals.count(18) == len(totals)


def test_the_correlation_holds_in_a_seat():
    game, agents = in_turns()
    seat = mc.seat_env(game, agents, player="player_0")
    paid = set()
    for episode in range(30):
        view = seat.reset(seed=episode)
        agents["player_0"].reset()
        paid.add(seat.step(agents["player_0"](*view))[1])
    assert paid == {2, 7}


def test_solutions_of_equal_values_draw_apart():
    game = matrix_game([[(2, 1), (0, 0)], [(0, 0), (1, 2)]])
    fair = mc.solve_lp(game, objective="egalitarian")
    twin = dataclasses.replace(fair, settings={**fair.settings, "objective": "another"})
    members = {"player_0": [fair.agents(game)["player_0"]]}
    members["player_1"] = [each.agents(game)["player_1"] for each in (fair, twin)]
    values = mc.crossplay(game, members, episodes=400).values[0, :, 0]
    assert values == pytest.approx([1.5, 0.75], abs=0.15)


def test_copies_and_turn_based_wrappers_change_no_episode():
    game = awkward_game(3)
    agents = run(game, 20).agents(game)
    alone = mc.rollout(game, agents, episodes=40).returns
    assert (mc.rollout(game, agents, episodes=40, copies=7).returns == alone).all()
    in_turns = parallel_to_aec(mc.parallel_env(game))
    assert (mc.rollout(in_turns, copy.deepcopy(agents), episodes=40).returns == alone).all()


def test_an_agent_does_not_mirror_its_copy_in_another_seat():
    game = matrix_game(np.eye(2)[..., None].repeat(2, axis=-1))
    agent = solution_with(game, mc.ProductPolicy([[[0.5, 0.5]]] * 2)).agents(game)["player_0"]
    table = mc.crossplay(game, {"player_0": [agent], "player_1": [agent]}, episodes=400)
    assert table.values[0, 0, 0] == pytest.approx(0.5, abs=0.1)


def grim_trigger(game):
    cooperate, defect = zip(*game.actions, strict=True)
    return mc.AutomatonPolicy(
        game,
        "peace",
        lambda h, state, node: cooperate if node == "peace" else defect,
        lambda h, state, node, told, played: node if played == told else "war",
    )


def test_an_automaton_punishes_by_the_actions_that_the_states_show():
    game = mc.make_game("prisoners_dilemma", horizon=math.inf, discount=0.5)
    agents = solution_with(game, grim_trigger(game)).agents(game)
    agents["player_1"] = lambda observation, info: int(info["step"] == 2)
    played = mc.rollout(game, agents, episodes=2, trajectories=True)
    assert played.trajectories.actions[0, :6, 0].tolist() == [0, 0, 0, 1, 1, 1]


def test_an_automaton_that_needs_unseen_actions_is_refused():
    game = mc.make_game("prisoners_dilemma", memory=False)
    with pytest.raises(ValueError, match=r"must know which actions were played.*mediated_env"):
        solution_with(game, grim_trigger(game)).agents(game)


@pytest.mark.slow
def test_an_automaton_that_goes_by_signals_needs_no_actions():
    game = mc.make_game("noisy_dilemma", discount=0.8)
    solution = mc.solve_best(game)
    assert solution.values.min() > 1
    assert_near(mc.rollout(game, solution.agents(game), episodes=200).returns, solution.values)


@pytest.mark.parametrize("observation", ["one_hot", "index", "dict"])
def test_agents_who_remember_their_own_observations(observation):
    game = tiger(horizon=4)
    solution = mc.solve_nash(game)
    env = mc.parallel_env(game, observation=observation)
    assert solution.values[0] > 1  # That takes remembering two sounds.
    assert_near(own_loop(env, solution.agents(env), 1000), solution.values)


@pytest.mark.parametrize("seed", range(1, 5))
@pytest.mark.quick_sample(every=2)
def test_players_who_wait_may_be_asked_or_not(seed):
    game = tiny_game(seed, horizon=3)
    solution = mc.solve_nash(game, target_gap=0.5)
    env = mc.parallel_env(game)
    assert_near(own_loop(env, solution.agents(env), 600), solution.values)
    assert_near(mc.rollout(env, solution.agents(env), episodes=600).returns, solution.values)


def test_an_audit_finds_no_gain_against_an_exact_solution():
    game = mc.make_game("kuhn_poker")
    report = mc.audit(game, mc.solve_nash(game).agents(game), steps=3000, episodes=500, copies=4)
    assert not report.gaps_lower.any()


def test_envs_that_do_not_fit_are_refused():
    solution = mc.solve_nash(mc.make_game("kuhn_poker"))
    with pytest.raises(ValueError, match="changed this env's observations"):
        solution.agents(mc.mediated_env(solution.game, solution.policy))
    with pytest.raises(ValueError, match="all players see the state"):
        solution.agents(solution.game.reveal())
    with pytest.raises(ValueError, match="takes a PettingZoo parallel env"):
        solution.agents("kuhn_poker")
