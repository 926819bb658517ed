"""Making a partially observable game, and what refuses one."""

import inspect
import itertools
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import markov_ce as mc

from games import catalogue_game, random_game

WAITING = mc.PartiallyObservableGame.WAITING


def test_its_members():
    game = catalogue_game("kuhn_poker")
    assert repr(game) == (
        "PartiallyObservableGame(players=2, states=25, actions=(2, 2), observations=(6, 6), "
        "horizon=3)"
    )
    assert not isinstance(game, mc.MarkovGame)
    assert (game.players, game.estimate) == (("player_0", "player_1"), None)
    assert game.observations_at(((2, 0), ("bet",))) == (WAITING, (0, ("bet",)))
    assert game.actions_at(((2, 0), ("bet",))) == ({0: "pass"}, {0: "pass", 1: "bet"})
    assert game.initial[game.index(((2, 0), ()))] == pytest.approx(1 / 6)
    assert set(catalogue_game("private_dilemma").observations[1]) == {"CC", "CD", "DC", "DD"}


def test_only_the_revealed_game_says_that_it_is_revealed():
    game = catalogue_game("private_dilemma").replace(horizon=2)
    assert "reveals its state" in repr(mc.solve_lp(game.reveal()))
    assert "revealed" not in repr(game)


def test_replace_and_pickle_keep_the_observations():
    game = mc.PartiallyObservableGame(random_game(0), lambda s: [s % 2, None])
    changed = game.replace(discount=0.5, initial=1, rewards=lambda rewards: 2 * rewards)
    copy = pickle.loads(pickle.dumps(changed))
    assert copy.observations == ((0, 1), (None,))
    assert copy.initial[1] == 1
    assert copy.reveal().spec.discounts.tolist() == [0.5, 0.5]
    np.testing.assert_array_equal(copy.reveal().to_arrays()[0], 2 * game.reveal().to_arrays()[0])
    assert not copy.views[0].of_states.flags.writeable
    assert pickle.loads(pickle.dumps(WAITING)) is WAITING


def test_lists_and_arrays_become_tuples():
    game = mc.PartiallyObservableGame(random_game(0), lambda s: [np.eye(2)[s % 2], ("x", [1])])
    assert game.observations == (((1, 0), (0, 1)), (("x", (1,)),))


@pytest.mark.parametrize(
    ("observe", "message"),
    [
        ([0, 1], "must be a function"),
        (lambda s: s, "a list of 2"),
        (lambda s: "ab", "a list of 2"),
        (lambda s: [s], "a list of 2"),
        (lambda s: [{"a": s}, 0], "hashable"),
        (lambda s: [WAITING, 0], "player_0 is WAITING in the state 0"),
        (lambda s: [np.array([math.nan]), 0], "no NaN"),
        (lambda s: [object(), 0], "compare by value"),
        (lambda s, calls=itertools.count(): [next(calls), 0], "noise in the state"),  # noqa: B008
    ],
)
def test_a_bad_observe_is_refused(observe, message):
    with pytest.raises(ValueError, match=message):
        mc.PartiallyObservableGame(random_game(0), observe)


def test_bad_games_and_options_are_refused():
    for game in ("soccer", catalogue_game("kuhn_poker")):
        with pytest.raises(ValueError, match="must be a TabularGame"):
            mc.PartiallyObservableGame(game, list)
    with pytest.raises(ValueError, match="takes no monitoring"):
        mc.make_game("kuhn_poker", monitoring="states")
    with pytest.raises(ValueError, match="at most 5 players"):
        mc.make_game("kuhn_poker", players=30)
    with pytest.raises(ValueError, match="cannot exceed 1"):
        mc.make_game("private_dilemma", error=2)


def numbering_its_own_actions(offer):
    game = mc.TabularGame.from_rule(
        dict.fromkeys(range(200), 1 / 200),
        lambda s: [offer(s)],
        lambda s, joint: [(1, None, [0])],
        horizon=1,
    )
    assert game.spec.labels.state_actions is not None
    return mc.PartiallyObservableGame(game, lambda s: [None])


def test_where_states_number_their_own_actions_a_player_knows_their_labels():
    game = numbering_its_own_actions(lambda s: [("a", s // 2), ("b", s // 2)])
    assert game.views[0].of_states[:200].tolist() == [s // 2 for s in range(200)]
    with pytest.raises(ValueError, match="different orders"):
        numbering_its_own_actions(lambda s: [(s % 2, s // 2), (1 - s % 2, s // 2)])


# These take a partially observable game, or no game of ours.
NOT_REFUSING = {
    "PartiallyObservableGame",
    "audit",
    "crossplay",
    "evaluate",
    "from_pettingzoo",
    "parallel_env",
    "mediated_env",
    "rollout",
    "seat_env",
    "solve_nash",
    "tabulate",
}


def required_arguments(name):
    parameters = inspect.signature(getattr(mc, name)).parameters.values()
    return [each.name for each in parameters if each.default is each.empty]


def takes_a_game(name):
    thing = getattr(mc, name)
    is_called = inspect.isfunction(thing) or "Parameters\n" in (thing.__doc__ or "")
    return is_called and bool({"game", "game_or_env", "env"} & set(required_arguments(name)))


@pytest.mark.parametrize("name", sorted(set(filter(takes_a_game, mc.__all__)) - NOT_REFUSING))
def test_whatever_assumes_a_public_state_refuses_it_and_names_reveal(name):
    game = catalogue_game("private_dilemma").replace(horizon=2)
    policy = mc.ProductPolicy([np.full((16, 2), 0.5)] * 2)
    given = {"game": game, "game_or_env": game, "env": game, "policy": policy}
    arguments = {argument: given.get(argument, 1) for argument in required_arguments(name)}
    with pytest.raises(ValueError, match=r"game\.reveal\(\).*upper bounds"):
        getattr(mc, name)(**arguments)


def test_a_sweep_refuses_it():
    with ThreadPoolExecutor(1) as executor:
        [row] = mc.sweep(["kuhn_poker"], executor=executor)
    assert "game.reveal()" in row.error
