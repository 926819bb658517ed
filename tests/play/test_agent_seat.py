"""A seat among a user's agents."""

from gymnasium.utils.env_checker import check_env

import markov_ce as mc

from audited_envs import Cycler, Guessing, always_1, audited, coin
from spiel_env import SpielEnv, uniform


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
            seat.match.driver.env.spiel.returns()[1],
            False,
            ["action_mask"],
        )
