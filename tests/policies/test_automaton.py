import dataclasses
import math
import pickle

import numpy as np
import pytest

import markov_ce as mc

import referee
from games import awkward_game, catalogue_game, endless_game, random_automaton, random_joint

C, D = "cooperate", "defect"


def dilemma(discount=0.9, **options):
    return catalogue_game("prisoners_dilemma", horizon=math.inf, discount=discount, **options)


def grim_trigger(game):
    return mc.AutomatonPolicy(
        game,
        "trust",
        lambda h, state, node: (C, C) if node == "trust" else (D, D),
        lambda h, state, node, told, played: node if played == told else "punish",
    )


def tit_for_tat(game):
    return mc.AutomatonPolicy(game, (C, C), lambda h, s, node: node, lambda *what: what[-1][::-1])


@pytest.mark.parametrize("counts", [(3,), (3, 2), (2, 1, 2)])
@pytest.mark.parametrize("make", [awkward_game, endless_game])
def test_values_and_gaps_are_those_of_a_plain_recursion(make, counts):
    game = make(1, counts=counts)
    policy = random_automaton(game, 1)
    found, (cells, start) = mc.evaluate(game, policy), referee.automaton_values(game, policy)
    coarse = referee.automaton_values(game, policy, coarse=True)[1]
    assert found.exact
    assert found.values == pytest.approx(start[0], abs=1e-9)
    assert found.gaps == pytest.approx(start[1] - start[0], abs=1e-9)
    assert mc.exact_gaps(game, policy) == pytest.approx(found.gaps, abs=1e-12)
    assert found.cce_gaps == pytest.approx((coarse[1] - coarse[0]).clip(0), abs=1e-9)
    largest = np.max([deviating - obeying for obeying, deviating in cells.values()], axis=0)
    assert found.subgame_gaps == pytest.approx(largest, abs=1e-9)
    rows = mc.lookup_table(game, policy)
    assert {(row.step or 0, row.state, row.node) for row in rows} == set(cells)
    for row in rows:
        told = policy.recommend(row.step or 0, row.state, row.node)
        assert told[row.actions] == pytest.approx(row.probability)


def test_one_node_is_a_markov_policy():
    game = awkward_game(2)
    joint = random_joint(game, 0)
    policy = mc.AutomatonPolicy(
        game, None, lambda h, s, node: dict(np.ndenumerate(joint[h, s])), lambda *what: None
    )
    automaton, markov = mc.evaluate(game, policy), mc.evaluate(game, mc.JointPolicy(joint))
    for name in ("state_values", "state_gaps", "cce_gaps", "subgame_gaps"):
        np.testing.assert_allclose(getattr(automaton, name), getattr(markov, name), atol=1e-12)
    assert [d.gain for d in automaton.deviations] == pytest.approx(
        [d.gain for d in markov.deviations]
    )
    np.testing.assert_allclose(
        mc.occupancy(game, policy), mc.occupancy(game, mc.JointPolicy(joint)), atol=1e-12
    )


@pytest.mark.parametrize("discount", [0.1, 0.4, 0.499, 0.5, 0.501, 0.9, 0.999])
def test_grim_trigger_is_an_equilibrium_from_the_textbook_discount_up(discount):
    # Defecting gains 1 now and loses 1 at every later step, so the discount must reach a half.
    game = dilemma(discount)
    found, gain = mc.evaluate(game, grim_trigger(game)), max(1 - discount / (1 - discount), 0)
    assert found.values == pytest.approx([-1 / (1 - discount)] * 2)
    assert found.gaps == pytest.approx([gain] * 2, abs=1e-9)
    assert found.subgame_gaps == pytest.approx([gain] * 2, abs=1e-9)


def test_tit_for_tat_is_an_equilibrium_whose_punishments_are_not_credible():
    game = dilemma()
    found = mc.evaluate(game, tit_for_tat(game))
    assert found.gap < 1e-9
    # Told to defect beside a defector, a player earns −20 by obeying, and −3 − 9 by making peace.
    assert found.subgame_gaps == pytest.approx([8, 8])
    assert "subgame gap" in str(found)


def test_a_markov_policys_subgame_gap_leaves_out_states_that_no_play_reaches():
    rewards, moves = np.zeros((3, 2, 1)), np.zeros((3, 2, 3))
    rewards[:, 1, 0], moves[0, 0, 0], moves[0, 1, 1], moves[1:, :, 0] = [-9, 2, 5], 1, 1, 1
    for horizon, gap in [(1, 0), (2, 2), (math.inf, 2)]:
        game = mc.TabularGame.from_arrays(rewards, moves, horizon=horizon, discount=0.5)
        found = mc.evaluate(game, mc.ProductPolicy([[[1, 0]] * 3]))
        assert (found.gap, found.subgame_gaps[0]) == pytest.approx((0, gap))


def test_the_members_always_give_dicts_and_survive_pickling_and_saving(tmp_path):
    game = dilemma()
    written = tit_for_tat(game)
    dataclasses.replace(mc.solve_lp(game), _policy=written).save(tmp_path / "s.h5")
    for policy in (
        written,
        pickle.loads(pickle.dumps(written)),
        mc.load_solution(tmp_path / "s.h5").policy,
    ):
        assert policy.start == {(C, C): 1.0}
        assert policy.recommend(0, (D, C), (C, D)) == {(C, D): 1.0}
        assert policy.update(0, "start", (C, C), (C, C), (D, C)) == {(C, D): 1.0}
        assert str(policy) == str(written)


def test_it_prints_as_its_rules():
    assert str(grim_trigger(dilemma())).splitlines() == [
        "AutomatonPolicy with 2 nodes. It starts in node trust.",
        "Node trust:",
        "  recommend (cooperate, cooperate), then stay",
        "  if anyone deviates, go to node punish",
        "Node punish:",
        "  recommend (defect, defect), then stay",
        "  if anyone deviates, stay",
    ]
    assert "if row deviates, go to node ('cooperate', 'defect')" in str(tit_for_tat(dilemma()))
    assert "lookup_table lists" in str(random_automaton(awkward_game(0), 0))


def test_actors_punish_what_they_observe_and_otherwise_assume_obedience():
    watching, blind = (grim_trigger(dilemma()).actor(0, seed=0) for _ in range(2))
    for actor in (watching, blind):
        actor.reset()
        assert actor.act(0, 0) == 0
    watching.observe([0, 1])
    assert (watching.act(1, 2), blind.act(1, 2)) == (1, 0)
    with pytest.raises(ValueError, match="index of each player's action"):
        watching.observe((C, D))
    watching.reset()
    assert watching.act(0, 0) == 0


def test_the_envs_tell_the_mediator_what_was_really_played():
    game = dilemma()
    seat, mediated = (
        mc.seat_env(game, grim_trigger(game)),
        mc.mediated_env(game, grim_trigger(game)),
    )
    seat.reset(seed=0), mediated.reset(seed=0)
    assert [seat.step(action)[1] for action in (0, 1, 0, 1)] == [-1, 0, -3, -2]
    told = [
        mediated.step({"player_0": 0, "player_1": a})[4]["player_0"]["recommendation"]
        for a in (0, 1, 0)
    ]
    assert told == [0, 1, 1]
    # A masked action is played as the first legal one, which here is obedience.
    game = catalogue_game("keep_or_send")
    policy = mc.AutomatonPolicy(
        game,
        0,
        lambda h, s, node: ("send" if node and not s else "keep", "keep"),
        lambda *what: int(what[3] != what[4]),
    )
    seat = mc.seat_env(game, policy, player=1)
    seat.reset(seed=0)
    assert [seat.step(1)[4]["state"] for _ in range(3)] == [0, 0, 0]


@pytest.mark.slow
def test_a_deviator_in_a_seat_meets_the_random_updates_that_the_rules_give():
    game = awkward_game(3, counts=(2, 2))
    policy = random_automaton(game, 2)
    env, returns = mc.seat_env(game, policy), []
    env.reset(seed=0)
    for _ in range(3000):
        (_, info), rewards, over = env.reset(), [], False
        while not over:
            _, reward, over, _, info = env.step(int(info["action_mask"].argmax()))
            rewards.append(reward)
        returns.append(np.polyval(rewards[::-1], game.spec.discounts[0]))

    def stubborn(h, state, node):
        return {
            (joint, (int(game.spec.legal[0][state].argmax()), joint[1])): p
            for joint, p in policy.recommend(h, state, node).items()
        }

    def value_from(h, s, node):
        if h == game.horizon or game.spec.terminal[s]:
            return 0
        total = 0
        for (told, played), p in stubborn(h, s, node).items():
            nodes = policy.update(h, s, node, told, played).items()
            later = [sum(q * value_from(h + 1, to, k) for k, q in nodes) for to in range(4)]
            total += p * (
                paid[h, s, *played, 0] + game.spec.discounts[0] * moves[h, s, *played] @ later
            )
        return total

    paid, moves = game.to_arrays()
    value = sum(
        p * q * value_from(0, s, k)
        for s, p in enumerate(game.initial)
        for k, q in policy.start.items()
    )
    assert abs(np.mean(returns) - value) < 4 * np.std(returns) / np.sqrt(len(returns))


def test_rules_need_only_answer_where_play_can_go():
    game = catalogue_game("prisoners_dilemma", horizon=3)
    policy = mc.AutomatonPolicy(game, 0, lambda h, s, k: s[::-1] if h else (C, C), lambda *what: 0)
    found = mc.evaluate(game, policy)
    assert (found.values.tolist(), found.gaps.tolist()) == ([-3, -3], [1, 1])
    assert np.argwhere(np.isnan(found.state_values[0])).tolist() == [[1, 0], [2, 0]]


@pytest.mark.parametrize(
    ("start", "recommend", "update", "message"),
    [
        (0, lambda *_: (C, C), lambda h, s, node, *_: node + 1, "limit of 10,000 nodes"),
        (
            0,
            lambda *_: (C, "yield"),
            lambda *_: 0,
            r"recommend\(0, 'start', 0\) has 'yield' for column",
        ),
        (0, lambda *_: C, lambda *_: 0, "tuple with an action for each of the 2 players"),
        (0, lambda *_: {(C, C): 0.5}, lambda *_: 0, "sum to 1"),
        (0, lambda *_: (C, C), lambda *_: {1}, "not hashable"),
        ({0: 2, 1: -1}, lambda *_: (C, C), lambda *_: 0, "start gave"),
        (0, (C, C), lambda *_: 0, "must be functions"),
    ],
)
def test_bad_rules_are_refused(start, recommend, update, message):
    with pytest.raises(ValueError, match=message):
        mc.AutomatonPolicy(dilemma(), start, recommend, update)


def test_which_games_it_can_play():
    policy = grim_trigger(dilemma())
    assert mc.evaluate(dilemma().replace(horizon=2, discount=1), policy).gaps.tolist() == [1, 1]
    with pytest.raises(ValueError, match="another game"):
        mc.evaluate(dilemma(memory=False), policy)
    with pytest.raises(ValueError, match="finite"):
        mc.evaluate(dilemma(), grim_trigger(dilemma().replace(horizon=1)))
    with pytest.raises(ValueError, match="needs tables"):
        grim_trigger(catalogue_game("commons"))
