"""What an audit finds, what it never uses, and whether its bound is honest."""

import itertools
import math
import pickle
import random
import sys
from functools import partial

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from pettingzoo import ParallelEnv
from pettingzoo.utils import parallel_to_aec

import markov_ce as mc
from markov_ce.auditing.bounds import approximate_bound, sure_bound

from games import random_tables
from spiel_env import SpielEnv, exact_value, uniform

QUICK = {"steps": 6000, "episodes": 200}


class Guessing(ParallelEnv):
    """The guesser earns 1 for naming the hider's action. It sees the last one, if it `peeks`."""

    def __init__(self, length=6, peeks=True, noise=0.0):
        self.possible_agents, self.metadata = ["hider", "guesser"], {}
        self.length, self.peeks, self.noise = length, peeks, noise

    def action_space(self, agent):
        return spaces.Discrete(3, start=1)

    def observation_space(self, agent):
        return spaces.Box(-9, 9, (1,), float) if self.noise else spaces.Discrete(4)

    def state(self):
        raise AssertionError("Nobody may look at the state.")

    def reset(self, seed=None, options=None):
        self.rng, self.agents, self.time = random.Random(seed), list(self.possible_agents), 0
        return self.shown(0, 0)

    def shown(self, hidden, guess):
        self.coin, seen = self.rng.choice([1, 2, 3]), hidden * self.peeks
        views = {"hider": guess, "guesser": seen}
        if self.noise:
            views = {
                name: np.array([x + self.noise * self.rng.random()]) for name, x in views.items()
            }
        return views, {name: {"state": self.coin} for name in views}

    def step(self, actions):
        if not all(action in (1, 2, 3) for action in actions.values()):
            raise KeyError("No such action.")
        won, self.time = int(actions["hider"] == actions["guesser"]), self.time + 1
        views, infos = self.shown(actions["hider"], actions["guesser"])
        cut = dict.fromkeys(self.agents, self.time == self.length)
        self.agents = [] if self.time == self.length else self.agents
        return views, {"hider": -won, "guesser": won}, dict.fromkeys(cut, False), cut, infos


class Cycler:
    def __init__(self, *cycle):
        self.cycle = cycle

    def reset(self):
        self.moves = itertools.cycle(self.cycle)

    def __call__(self, observation, info):
        return next(self.moves)


class Echo:
    """A recurrent hider, who plays 1 more than the guess of three steps ago."""

    def reset(self):
        self.seen = [0, 0]

    def __call__(self, observation, info):
        self.seen.append(observation)
        return self.seen[-3] % 3 + 1


def always_1(observation, info):
    return 1


def coin(observation, info):
    return info["state"]


def audited(hider, env=None, guesser=always_1, **options):
    agents = {"hider": hider, "guesser": guesser}
    return mc.audit(env or Guessing(), agents, **{**QUICK, "players": ["guesser"], **options})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "best", "share"),
    [("kuhn_poker", [0.375, 0.5417], 0.9), ("leduc_poker", [2.1656, 2.5816], 0.8)],
)
def test_poker_against_uniform_play_by_exact_values(name, best, share):
    env = SpielEnv(name)
    report = mc.audit(env, {a: uniform(i) for i, a in enumerate(env.possible_agents)})
    for i, response in enumerate(report.responses.values()):
        gain = exact_value(env.game, i, response) - exact_value(env.game, i, None)
        assert share * best[i] <= gain <= best[i] + 1e-4
        assert gain / 2 < report.gaps_lower[i] < gain
    assert "exploitable: player_0, player_1" in str(report)


@pytest.mark.parametrize("peeks", [True, False])
@pytest.mark.parametrize("cycle", [(1, 2, 3), (2, 2, 3)])
def test_it_beats_an_opponent_who_cycles(cycle, peeks):
    report = audited(Cycler(*cycle), Guessing(9, peeks))
    assert report.values[1] + report.gains[1] == 9
    assert report.gaps_lower.tolist() == pytest.approx([0, report.gains[1]])
    assert math.isnan(report.gains[0])


@pytest.mark.slow
def test_it_beats_a_recurrent_opponent_and_its_response_plays_alone():
    report = audited(Echo(), Guessing(12), steps=40_000)
    assert report.values[1] + report.gains[1] == 12
    again = audited(Echo(), Guessing(12), pickle.loads(pickle.dumps(report.responses["guesser"])))
    assert (again.values[1], again.gains[1]) == (12, 0)


def test_it_finds_a_small_flaw_in_a_good_agent():
    good = Cycler(*[1, 2, 3] * 6, 2, *[2, 3, 1] * 7)
    report = audited(Cycler(1, 2, 3), Guessing(40), good, steps=10_000)
    assert (report.values[1], report.gains[1]) == (39, 1)
    assert report.changes["guesser"][0][1:] == (2, 1, 200)
    assert "play 1, not 2 (200 times)" in str(report)


def test_no_responder_sees_the_hidden_coin():
    def nosy(seat, steps, seed):
        assert seat.reset()[1] == seat.step(1)[-1] == {}
        return lambda observation, info: info.get("state", 2)

    for responder in (None, nosy):
        report = audited(coin, responder=responder, confidence=0.999)
        assert report.gaps_lower[1] == 0
        assert abs(report.gains[1]) <= 4 * report.gains_stderr[1]
        assert "Finding none proves nothing" in str(report).replace("\n", " ")


@pytest.mark.slow
@pytest.mark.parametrize("return_range", [None, (-2, 2)])
def test_at_an_equilibrium_the_bound_is_above_0_no_more_often_than_allowed(return_range):
    options = {"steps": 200, "episodes": 150, "players": None, "return_range": return_range}
    guesser = partial(lambda rng, *_: rng.choice([1, 2, 3]), random.Random(0))
    hider = partial(guesser.func, random.Random(1))
    reports = (audited(hider, Guessing(2), guesser, **options, seed=k) for k in range(200))
    assert sum(report.gaps_lower.any() for report in reports) <= 17


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.quick_sample(every=8)
def test_on_a_tabular_game_it_comes_near_the_exact_gap_from_below(seed):
    game = mc.make_game("garnet", states=3, actions=2, horizon=3, discount=0.8, seed=seed)
    policy = mc.ProductPolicy(random_tables(game, seed))
    report, exact = (
        mc.audit(game, policy, steps=4000, episodes=500, confidence=0.999),
        mc.evaluate(game, policy),
    )
    assert (abs(report.values - exact.values) <= 4 * report.stderr).all()
    assert (report.gaps_lower <= exact.gaps).all()
    assert (report.gains >= 0.8 * exact.gaps - 4 * report.gains_stderr).all()


@pytest.mark.slow
def test_a_deviator_hears_its_recommendation():
    game = mc.make_game("moulin_vial", horizon=1)
    policy = mc.solve_lp(game, coarse=True).policy
    exact = mc.evaluate(game, policy)
    report = mc.audit(game, policy, steps=1000, episodes=400, confidence=0.999)
    assert exact.cce_gaps.max() < 1e-9
    assert (report.gaps_lower > 0).all()
    assert (report.gaps_lower < exact.gaps).all()


@pytest.mark.parametrize("form", [lambda env: env, parallel_to_aec])
def test_an_endless_game_is_discounted_by_its_own_steps_and_its_cut_is_allowed_for(form):
    game = mc.make_game("prisoners_dilemma", horizon=math.inf, discount=0.5)
    agents = dict.fromkeys(game.spec.agent_names, lambda observation, info: 0)
    report = mc.audit(form(mc.parallel_env(game)), agents, steps=2000, episodes=40)
    assert report.values == pytest.approx([-2, -2], abs=1e-3)
    assert report.gaps_lower == pytest.approx([2, 2], abs=1e-3)
    assert (report.gaps_lower.max() < report.gains.min(), report.cut_at) == (True, 14)


def test_an_episode_that_never_ends_is_cut():
    report = audited(always_1, Guessing(-1), steps=10, episodes=2)
    assert (report.values[1], report.cut_at) == (1000, 1000)
    assert "for the cut game" in str(audited(always_1, max_cycles=4)).replace("\n", " ")
    assert audited(always_1).cut_at is None


@pytest.mark.slow
def test_the_seed_decides_the_result():
    first, again, other = (audited(coin, seed=seed, players=None) for seed in (1, 1, 2))
    assert str(first) == str(again) != str(other)


def test_the_sure_bound_holds_where_the_approximate_one_fails():
    rng = np.random.default_rng(0)
    samples = np.where(rng.random((300, 100)) < 0.01, -99.0, 1.0)  # Their mean is 0.
    assert np.mean([sure_bound(x, 99, 0.05) > 0 for x in samples]) <= 0.05
    assert np.mean([approximate_bound(x, 0.05) > 0 for x in samples]) > 0.2
    assert 0.95 < sure_bound(np.ones(1000), 1, 0.05) < 1
    assert approximate_bound(np.r_[np.ones(29), np.zeros(100)], 0.05) == 0


def test_the_time_limit(monkeypatch):
    report = audited(Cycler(2), steps=10**9, time_limit=0.5)
    assert (report.stop_reason, report.gains[1]) == ("time_limit", 6)
    with pytest.raises(TimeoutError):
        audited(always_1, time_limit=0)


def test_without_ppo_it_says_so_at_once(monkeypatch):
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    with pytest.raises(ValueError, match=r"observations hardly repeat.*trainers extra"):
        audited(always_1, Guessing(noise=1), steps=10**9, episodes=10**6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hider": lambda observation, info: 1 // (2 - observation)}, "hider chose 0 at step 0"),
        ({"hider": lambda seen, info: [1][seen]}, "hider failed at step 1: IndexError"),
        ({"hider": None}, "must be a policy, or a dict"),
        ({"players": ["gueser"]}, "Did you mean 'guesser'"),
        ({"return_range": (0, 1)}, "returned -6 to hider"),
        ({"return_range": (1, 0)}, "the least and the greatest"),
        ({"confidence": 95}, "between 0 and 1"),
        ({"responder": lambda *_: None}, "must give an agent"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        audited(**{"hider": always_1, **options})


class Leaving(Guessing):
    def step(self, actions):
        views, rewards, ended, cut, infos = super().step({"guesser": 1, **actions})
        if self.time == 2:
            ended["guesser"], self.agents = True, ["hider"]
        return views, rewards if "guesser" in actions else {"hider": 0}, ended, cut, infos


def test_a_player_who_leaves():
    report = audited(Cycler(2, 3), Leaving(), players=None)
    assert report.gains.tolist() == [0, 2]
    seat = mc.seat_env(Leaving(), {"hider": always_1}, player="guesser")
    seat.reset(seed=0)
    assert [seat.step(1)[1:4] for _ in range(2)] == [(1, False, False), (1, True, False)]


def test_a_seat_is_a_gymnasium_env():
    check_env(mc.seat_env(Guessing(), {"hider": coin}, player="guesser"), skip_render_check=True)


def test_a_turn_based_seat_is_paid_all_that_it_earns():
    seat = mc.seat_env(SpielEnv("leduc_poker"), {"player_0": uniform(0)}, player=1)
    for seed in range(30):
        total, over = 0.0, not seat.reset(seed=seed)
        while not over:
            _, reward, over, cut, info = seat.step(0)  # Where folding is masked, it calls.
            total += reward
        assert (total, cut, list(info)) == (
            seat._match.driver.env.spiel.returns()[1],
            False,
            ["action_mask"],
        )


class Both:
    """One object in both seats. It draws when asked for the hider, and the guesser repeats that."""

    def __init__(self):
        self.rng, self.calls = random.Random(0), 0

    def __call__(self, observation, info):
        self.calls += 1
        self.drawn = self.rng.choice([1, 2, 3]) if self.calls % 2 else self.drawn
        return self.drawn


def test_an_agent_in_two_seats_plays_on_as_ever_when_it_loses_one():
    both = Both()
    report = audited(both, guesser=both, players=["hider"], responder=lambda *_: always_1)
    assert report.values[0] + report.gains[0] == pytest.approx(-2, abs=0.3)
    assert both.calls == 2 * 2 * 6 * QUICK["episodes"]


class Cued(Guessing):
    """The coin is shown once, and only the last guess counts."""

    def reset(self, seed=None, options=None):
        views, infos = super().reset(seed)
        self.cue = self.coin
        return {**views, "guesser": self.cue}, infos

    def step(self, actions):
        views, _, *rest = super().step(actions)
        return views, {"guesser": (not self.agents) * (actions["guesser"] == self.cue)}, *rest


@pytest.mark.slow
def test_it_remembers_how_a_long_episode_began():
    report = audited(always_1, Cued(25, peeks=False), steps=20_000, return_range=(0, 1))
    assert report.values[1] + report.gains[1] == pytest.approx(1)


class Grim:
    def reset(self):
        self.is_angry = False

    def __call__(self, observation, info):
        self.is_angry |= observation == 1
        return int(self.is_angry)


class Dilemma(ParallelEnv):
    """It never ends, and each player sees whether anyone has just defected."""

    def __init__(self):
        self.possible_agents, self.metadata = ["a", "b"], {}

    def action_space(self, agent):
        return spaces.Discrete(2)

    observation_space = action_space

    def reset(self, seed=None, options=None):
        self.agents = ["a", "b"]
        return {"a": 0, "b": 0}, {"a": {}, "b": {}}

    def step(self, actions):
        (a, b), paid, no = actions.values(), [[3, 0], [5, 1]], {"a": False, "b": False}
        return dict.fromkeys(no, a | b), {"a": paid[a][b], "b": paid[b][a]}, no, no, {}


@pytest.mark.slow
@pytest.mark.parametrize(("discount", "gap"), [(0.4, 2 - 2 * 0.4 / 0.6), (0.5, 0), (0.6, 0)])
def test_defecting_just_before_the_default_cut_proves_nothing(discount, gap):
    agents = {"a": Grim(), "b": Grim()}
    report = mc.audit(Dilemma(), agents, discount=discount, steps=30_000, episodes=40, players=[0])
    assert report.gains[0] > gap
    assert gap - 1e-3 < report.gaps_lower[0] <= gap


@pytest.mark.slow
@pytest.mark.parametrize(("wrap", "cut"), [(lambda game: game, 42), (mc.parallel_env, 14)])
def test_another_discount_does_not_make_our_games_cut_a_gain(wrap, cut):
    game = mc.make_game("prisoners_dilemma", horizon=math.inf, discount=0.5)
    options = {"discount": 0.8, "steps": 8000, "episodes": 40, "players": [0]}
    report = mc.audit(wrap(game), mc.solve_best(game).policy, **options)
    assert (report.cut_at, report.gaps_lower[0]) == (cut, 0)


def test_one_memory_in_two_seats_is_refused():
    for call in (mc.audit, lambda *given: mc.audit(*given, players=[0])):
        with pytest.raises(ValueError, match="a and b are one object with a memory"):
            call(Dilemma(), dict.fromkeys("ab", Grim()))
    assert mc.seat_env(Dilemma(), dict.fromkeys("ab", Grim())).reset()[0] == 0


class Strict(Dilemma):
    def reset(self, seed=None, options=None):
        views, _ = super().reset()
        return views, {name: {"action_mask": np.int8([1, 0])} for name in views}

    def step(self, actions):
        raise AssertionError


def test_an_agent_that_ignores_its_mask_is_named():
    with pytest.raises(ValueError, match="b chose 1 at step 0, which its action mask forbids"):
        mc.audit(Strict(), {"a": lambda *_: 0, "b": always_1}, responder=lambda *_: always_1)
