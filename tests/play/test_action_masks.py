"""A seat's masks, against what Gymnasium samples under them."""

import numpy as np
import pytest
from gymnasium import spaces

import markov_ce as mc

from audited_envs import OneMove


def flags(*rows):
    return tuple(np.int8(row) for row in rows)


PAIR = spaces.Tuple([spaces.Discrete(3, start=2), spaces.MultiBinary(2)])
MASKED = [
    (spaces.Discrete(4, start=-1), np.int8([0, 1, 0, 1])),
    (spaces.MultiDiscrete([2, 3], start=[1, -1]), flags([0, 1], [1, 0, 1])),
    (spaces.MultiDiscrete([2, 2]), flags([0, 0], [0, 1])),
    (spaces.MultiDiscrete([[2, 3], [1, 2]]), (flags([1, 1], [0, 0, 1]), flags([1], [0, 1]))),
    (spaces.MultiBinary([2, 2]), np.int8([[0, 1], [2, 2]])),
    (PAIR, flags([0, 1, 1], [2, 1])),
    (PAIR, (None, np.int8([0, 2]))),
    (spaces.Dict(x=PAIR, y=spaces.Discrete(2)), {"x": flags([0, 0, 1], [2, 0]), "y": None}),
]


def played_in_a_seat(space, mask, actions, place="info"):
    env = OneMove(space, mask, lambda action: 0.0, place)
    seat = mc.seat_env(env, {"b": lambda observation, info: actions[0]}, player="a")
    for action in actions:
        seat.reset(seed=0)
        seat.step(action)
    return env.played


@pytest.mark.parametrize("place", ["info", "observation"])
@pytest.mark.parametrize(("space", "mask"), MASKED)
def test_a_seat_plays_just_what_gymnasium_samples_under_the_mask(space, mask, place):
    def codes(actions):
        return [tuple(spaces.flatten(space, action)) for action in actions]

    space.seed(0)
    legal = [space.sample(mask) for _ in range(150)]
    played = played_in_a_seat(space, mask, [space.sample() for _ in range(150)], place)
    assert all(map(space.contains, played))
    assert set(codes(played)) == set(codes(legal))
    assert codes(played_in_a_seat(space, mask, legal, place)) == codes(legal)


def test_flags_may_stand_end_to_end():
    [played] = played_in_a_seat(spaces.MultiDiscrete([2, 3]), np.int8([0, 1, 1, 1, 0]), [[0, 2]])
    assert played.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("space", "mask"),
    [
        (spaces.Box(0, 1, (2,)), np.int8([1, 0])),
        (spaces.Discrete(3), np.int8([1, 0])),
        (spaces.MultiDiscrete([2, 2]), np.int8([1, 0, 1, 1])),
        (spaces.MultiDiscrete([2, 3]), flags([1, 0], [1, 0])),
        (spaces.MultiBinary(2), flags([1, 0], [1, 1])),
        (PAIR, np.int8([1, 0, 1])),
        (spaces.Dict(x=spaces.Discrete(2)), {"y": np.int8([1, 0])}),
    ],
)
def test_a_mask_that_does_not_fit_is_named(space, mask):
    with pytest.raises(ValueError, match=r"action_mask of a|a has an action_mask"):
        played_in_a_seat(space, mask, [space.sample()])


def test_an_action_outside_the_space_does_not_get_round_the_mask():
    with pytest.raises(ValueError, match="-1 of a is not in its action space"):
        played_in_a_seat(spaces.Discrete(3), np.int8([1, 1, 0]), [-1])
