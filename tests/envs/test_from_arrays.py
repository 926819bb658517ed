import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import markov_ce as mc

from games import awkward_game, matrix_game, random_arrays, run

make = mc.TabularGame.from_arrays


@pytest.mark.parametrize("counts", [(2,), (2, 3), (3, 1, 2)])
@pytest.mark.parametrize("reward_steps", [(), (4,)])
@pytest.mark.parametrize("transition_steps", [(), (4,)])
def test_arrays_come_back_with_a_step_axis(counts, reward_steps, transition_steps):
    rewards, _ = random_arrays(0, 3, counts, reward_steps)
    _, transitions = random_arrays(1, 3, counts, transition_steps)
    game = make(rewards, transitions, horizon=4)
    assert (game.horizon, game.num_states, game.action_counts) == (4, 3, counts)
    for given, back in zip((rewards, transitions), game.to_arrays(), strict=True):
        assert len(back) == 4
        np.testing.assert_array_equal(back, np.broadcast_to(given, back.shape))


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_transitions_give_the_dense_game(form):
    rewards, transitions = random_arrays(0, steps=(2,))
    steps = [form(step.reshape(-1, 3)) for step in transitions]
    assert make(rewards, steps).spec.fingerprint == make(rewards, transitions).spec.fingerprint
    np.testing.assert_array_equal(make(rewards, steps[0]).to_arrays()[1][1], transitions[0])


def test_sparse_transitions_over_many_states_are_never_made_dense():
    states = 10**5
    ring = (np.ones(2 * states), (np.arange(2 * states), (np.arange(2 * states) // 2 + 1) % states))
    rewards = np.tile([[0.0], [1.0]], (states, 1, 1))
    tracemalloc.start()
    game = make(rewards, sparse.csr_array(ring), horizon=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**8  # Dense, they would take 160 GB.
    assert mc.solve(game).values[0] == pytest.approx(2, abs=0.01)
    with pytest.raises(ValueError, match="320 GB"):
        game.to_arrays()


def test_stationary_tables_are_stored_once():
    rewards, transitions = random_arrays(0)
    short = make(rewards, transitions, horizon=1)
    long = make([rewards] * 200, [transitions] * 200)
    assert len(pickle.dumps(long)) == len(pickle.dumps(short))
    assert long.replace(horizon=10**9).horizon == 10**9


def test_a_game_shares_nothing_with_the_callers_arrays():
    rewards, dense = random_arrays(0)
    transitions = sparse.csr_array(dense.reshape(-1, 3))
    legal, terminal = [np.ones((3, 2), bool), np.ones((3, 3), bool)], np.zeros(3, bool)
    initial, discount = np.array([0.5, 0.5, 0]), np.array([0.9, 0.8])
    options = {"legal": legal, "terminal": terminal, "initial": initial, "discount": discount}
    game = make(rewards, transitions, horizon=2, **options)
    before = run(game, 5).values
    for array in (rewards, transitions.data, *legal, initial, discount, *game.to_arrays()):
        array[...] = 0
    terminal[:] = True
    np.testing.assert_array_equal(run(game, 5).values, before)


@pytest.mark.parametrize(
    "clone", [lambda g: g, copy.deepcopy, lambda g: pickle.loads(pickle.dumps(g))]
)
def test_a_game_cannot_be_changed(clone):
    game = clone(awkward_game(0))
    with pytest.raises(AttributeError):
        game.horizon = 7
    for array in (game.initial, game.spec.legal[0], game.spec.terminal, game.spec.discounts):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_replace_changes_only_what_it_is_given():
    game = make(*random_arrays(0), horizon=2, state_names=["low", "mid", "high"])
    other = game.replace(horizon=5, initial="high", discount=[0.5, 0])
    assert (other.horizon, other.initial.tolist()) == (5, [0, 0, 1])
    assert other.spec.discounts.tolist() == [0.5, 0]
    assert (game.horizon, game.initial.tolist()) == (2, [1, 0, 0])
    assert game.replace(initial={"mid": 0.25, 0: 0.75}).initial.tolist() == [0.75, 0.25, 0]
    with pytest.raises(ValueError, match="vary over its 3 steps"):
        awkward_game(0).replace(horizon=2)


def test_numbers_as_labels_are_never_mistaken_for_indices():
    game = make(*random_arrays(0), horizon=1, state_names=[2, 10, 0], initial=10)
    assert (game.initial.tolist(), game.index(0)) == ([0, 1, 0], 2)
    assert game.replace(initial={2: 1}).initial.tolist() == [1, 0, 0]
    with pytest.raises(ValueError, match="the name of one state and the index of another"):
        game.replace(initial=2)
    assert mc.parallel_env(game).reset(options={"state": 2})[1]["player_0"]["state"] == 2
    with pytest.raises(ValueError, match="1 is not a state"):
        game.index(1)


def test_the_default_start_is_the_first_state_whatever_its_label():
    game = make(*random_arrays(0), horizon=1, state_names=[5, 6, 7])
    assert game.initial.tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    "row",
    [[0.1, 0.2, 0.7000000000000002], [0.9, 0.1, 1 - 0.9 - 0.1], np.full(3, 1 / 3, np.float32)],
)
def test_rows_that_are_right_to_rounding_are_accepted(row):
    rewards, transitions = random_arrays(0)
    transitions[1, 0, 2] = row
    back = make(rewards, transitions, horizon=1).to_arrays()[1]
    np.testing.assert_allclose(back.sum(-1), 1, rtol=0, atol=1e-15)


@pytest.mark.parametrize("filler", [0.0, np.nan])
def test_entries_for_masked_actions_and_terminal_states_are_never_read(filler):
    rewards, transitions = random_arrays(0)
    legal = [np.array([[1, 0], [1, 1], [0, 0]]), np.ones((3, 3))]
    options = {"horizon": 2, "legal": legal, "terminal": [False, False, True]}
    clean = make(rewards, transitions, **options)
    for array in (rewards, transitions):
        array[0, 1] = array[2] = filler
    assert make(rewards, transitions, **options).spec.fingerprint == clean.spec.fingerprint


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


R, P = random_arrays(0)
NAMES = {"state_names": ["x", "y", "z"], "action_names": [["a", "b"], ["c", "d", "e"]]}
BAD = [
    ({"rewards": R[..., 0, 0]}, r"rewards has shape \(3, 2\)"),
    ({"rewards": R[:0]}, "no axis may be empty"),
    ({"rewards": [[1, 2], [3]]}, "rewards must be an array of numbers"),
    ({"rewards": R.astype(complex)}, "real numbers"),
    ({"rewards": changed(R, (1, 0, 2, 1), np.nan)}, r"player_1 is nan at state 1, .*\(0, 2\)"),
    ({"rewards": [R, changed(R, (2, 1, 0, 0), -np.inf)]}, "-inf at step 1, state 2"),
    ({"transitions": P[..., :2]}, r"must be .* \(3, 2, 3, 3\)"),
    ({"transitions": sparse.eye_array(3)}, r"\(18, 3\)"),
    ({"transitions": [sparse.csr_array(P.reshape(-1, 3)), P]}, r"transitions\[1\]"),
    (
        {"transitions": changed(P, (1, 0, 2), [0.45, 0.9, 0.45]), **NAMES},
        r"sum to 1.8 at state 'y', joint action \('a', 'e'\)",
    ),
    ({"transitions": changed(P, (1, 0, 2), 0)}, "sum to 0 at state 1"),
    ({"transitions": changed(P, (0, 1, 1), [1.5, -0.5, 0])}, "to state 1 is -0.5 at state 0"),
    ({"transitions": changed(P, (0, 1, 1, 2), np.nan)}, "to state 2 is nan"),
    ({"transitions": [P] * 3}, "horizon is 2, transitions has 3"),
    ({"horizon": None}, "give horizon"),
    ({"horizon": 0}, "horizon must be a whole number of at least 1"),
    ({"horizon": 2.5}, "horizon must be a whole number"),
    ({"legal": [np.eye(3, 2), np.ones((3, 3))]}, "player_0 has no legal action in state 2"),
    ({"legal": [np.ones((3, 2))]}, "legal must hold 2"),
    ({"legal": [np.ones((3, 2)), np.ones((3, 2))]}, r"legal\[1\] has shape"),
    ({"terminal": [2]}, "terminal has shape"),
    ({"terminal": [0, 1, 2]}, "booleans, not indices"),
    ({"initial": 3}, "3 is not a state"),
    ({"initial": -1}, "-1 is not a state"),
    ({"initial": [0.5, 0.5]}, "each of the 3 states"),
    ({"initial": [0.5, 0.6, 0]}, "sum to 1.1"),
    ({"initial": [1.5, -0.5, 0]}, "-0.5 to state 1"),
    ({"initial": [np.nan, 1, 0]}, "nan to state 0"),
    ({"discount": 1.1}, "discount must be"),
    ({"discount": np.nan}, "discount must be"),
    ({"discount": [0.9] * 3}, "each of the 2 players"),
    ({"state_names": ["x", "x", "z"]}, "'x' 2 times"),
    ({"player_names": ["solo"]}, "player_names has 1 entries"),
    ({"action_names": [["a", "b"], "cde"]}, r"action_names\[1\]"),
]


@pytest.mark.parametrize(("change", "message"), BAD, ids=[message for _, message in BAD])
def test_bad_input_is_refused_with_its_place(change, message):
    with pytest.raises(ValueError, match=message):
        make(**{"rewards": R, "transitions": P, "horizon": 2, **change})


def test_a_game_that_cannot_fit_is_refused_with_its_size():
    rewards = np.broadcast_to(0.0, (10**6, 10, 10, 2))
    transitions = np.broadcast_to(1e-6, (10**6, 10, 10, 10**6))
    with pytest.raises(ValueError, match="would need 800 TB of memory"):
        make(rewards, transitions, horizon=1)


@pytest.mark.parametrize(
    ("payoffs", "target"),
    [
        ([0, 1, 2, 3], 0.03),  # The range is the smaller.
        ([0, 1, 2, 3, -10000], 0.03),  # A penalty is left out.
        ([5, 5, 5], 0.01),
        ([0.3, 0.1 + 0.2, 0.3, 0.1 + 0.2, 0.3, 1.3], 0.01),  # Rounding is no deviation.
    ],
)
def test_the_default_target_ignores_outliers(payoffs, target):
    game = matrix_game(np.array(payoffs)[:, None])
    assert mc.solve(game).targets == pytest.approx([target])


@pytest.mark.parametrize(("state", "joint"), [(3, [0, 0]), (-1, [0, 0]), (0, [0, 3]), (0, [1, 0])])
def test_sample_refuses_what_cannot_be_played(state, joint):
    game = make(R, P, horizon=1, legal=[np.tile([1, 0], (3, 1)), np.ones((3, 3))])
    with pytest.raises(ValueError, match="cannot be played"):
        game.sample(0, [state], [joint], np.random.default_rng(0))


def test_sample_draws_from_the_tables():
    rewards, transitions = random_arrays(3, steps=(2,))
    draws = 40_000
    states, paid = make(rewards, transitions).sample(
        1, np.full(draws, 2), np.tile([1, 2], (draws, 1)), np.random.default_rng(0)
    )
    np.testing.assert_allclose(np.bincount(states) / draws, transitions[1, 2, 1, 2], atol=0.01)
    assert (paid == rewards[1, 2, 1, 2]).all()


@pytest.mark.parametrize("dtype", [np.float16, ">f8", bool, np.uint8])
def test_any_real_dtype_gives_the_same_game(dtype):
    rewards, moves = np.eye(2)[..., None], np.eye(2)[[[0, 1], [1, 1]]]
    game = make(rewards.astype(dtype), moves.astype(dtype), horizon=1)
    assert game.spec.fingerprint == make(rewards, moves, horizon=1).spec.fingerprint


def test_a_number_that_names_no_state_is_not_taken_for_an_index():
    arrays = np.zeros((3, 1, 1)), np.eye(3)[:, None]
    game = mc.TabularGame.from_arrays(*arrays, horizon=1, state_names=[30, 20, 10])
    assert game.initial.tolist() == [1, 0, 0]
    assert game.replace(initial=10).initial.tolist() == [0, 0, 1]
    for index in (0, 2, np.int64(1)):
        with pytest.raises(ValueError, match="is not a state of this game"):
            game.replace(initial=index)


@pytest.mark.parametrize("solver", [mc.solve, mc.solve_lp, mc.solve_best, mc.payoff_set])
def test_too_long_a_horizon_is_refused(solver):
    with pytest.raises(ValueError, match="the limit is 10,000,000"):
        solver(mc.make_game("chicken", horizon=10**8))


def test_too_long_a_period_is_refused():
    with pytest.raises(ValueError, match="the limit is 10,000,000"):
        mc.solve_lp(mc.make_game("chicken", horizon=np.inf, discount=1 - 1e-9))
