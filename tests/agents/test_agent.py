import copy
import math
import pickle

import numpy as np
import pytest

import markov_ce as mc

import referee
from games import TRACES, agents_of, awkward_game, matrix_game, play, random_game


@pytest.mark.parametrize("trace", TRACES)
def test_the_reference_traces(trace):
    game = mc.TabularGame.from_arrays(
        trace["rewards"], trace["transitions"], initial=trace["initial"]
    )
    agents = agents_of(game, mc.LogBarrier(step_size=trace["step_size"]))
    for iterate, values in zip(trace["iterates"], trace["values"], strict=True):
        for ours, theirs in zip(play(agents, 1)[0], iterate, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9)
        np.testing.assert_allclose([a.state_values for a in agents], values, rtol=0, atol=1e-9)
    np.testing.assert_allclose([a.gap for a in agents], trace["ce_bound"], rtol=0, atol=1e-9)


@pytest.mark.parametrize("step", [None, 3.0])
@pytest.mark.parametrize("counts", [(3,), (4, 2), (2, 5, 3)])
def test_the_kernels_match_plain_numpy(counts, step):
    game = awkward_game(5, states=47, counts=counts)  # Two full blocks of cells, and part of one.
    plain = referee.Run(game.spec, *game.to_arrays(), step)
    agents = agents_of(game, mc.LogBarrier(step_size=step or "adaptive"))
    for _ in range(15):
        for ours, theirs in zip(play(agents, 1)[0], plain.iterate(), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9)
    np.testing.assert_allclose([a.gap for a in agents], plain.gaps, rtol=0, atol=1e-9)
    np.testing.assert_allclose([a.state_values for a in agents], plain.values[:, :-1, :, 0])


def test_a_users_numpy_learner_runs_in_the_same_loop():
    game = awkward_game(2)
    theirs, ours = agents_of(game, referee.LogBarrier()), agents_of(game)
    play(theirs, 20), play(ours, 20)
    assert [a.gap for a in theirs] == pytest.approx([a.gap for a in ours], abs=1e-9)


class Listener:
    def start(self, seat, prediction, rng):
        self.prediction = prediction.copy()
        return mc.LogBarrier().start(seat, prediction, rng)


def first_prediction_of(payoffs, seed=None):
    game, listener = matrix_game(payoffs, horizon=2, legal=[[[1, 1, 1, 0]]]), Listener()
    agents_of(game, listener, seed=seed)
    return listener.prediction


def test_the_first_prediction_is_centred_on_the_legal_actions():
    # The legal rewards have the mean 3 and the range 5, and there are two steps.
    expected = np.tile([-0.2, -0.1, 0.3, 0], (2, 1, 1))
    np.testing.assert_allclose(first_prediction_of([[1], [2], [6], [50]]), expected, atol=1e-15)


def test_a_seeds_noise_does_not_depend_on_the_rewards_unit():
    payoffs = np.array([[1], [2], [6], [50]])
    seeded = first_prediction_of(payoffs, seed=0)
    assert 0.01 < abs(seeded - first_prediction_of(payoffs)).max() < 0.25
    np.testing.assert_allclose(first_prediction_of(1000 * payoffs, seed=0), seeded, atol=1e-15)


def test_the_size_of_a_penalty_in_one_state_does_not_change_play_in_another():
    def play_beside(penalty):
        rewards = np.array([[0, 1, 3], [2, 4, penalty]])[..., None]
        game = mc.TabularGame.from_arrays(rewards, np.full((2, 3, 2), 0.5), horizon=1)
        return [policy[0, 0] for (policy,) in play(agents_of(game), 200)]

    np.testing.assert_allclose(play_beside(-1e9), play_beside(-100), rtol=1e-9)


class Recorder:
    def __init__(self, oracle):
        self.seat, self.submit, self.oracle, self.answers = oracle.seat, oracle.submit, oracle, []

    def query(self, t, h, values):
        self.answers.append(self.oracle.query(t, h, values))
        return self.answers[-1]


class Replayer:
    def __init__(self, seat, answers):
        self.seat, self.answers = seat, iter(answers)

    def submit(self, t, policy):
        pass

    def query(self, t, h, values):
        return next(self.answers)


def test_an_agent_needs_nothing_but_its_oracles_answers():
    first, second = mc.make_oracles(awkward_game(0)).values()
    recorder = Recorder(second)
    agents = [mc.Agent(oracle, mc.LogBarrier(), seed=4) for oracle in (first, recorder)]
    iterates = play(agents, 30)

    tape = pickle.dumps((recorder.seat, recorder.answers))
    assert b"markov_ce.envs" not in tape
    alone = mc.Agent(Replayer(*pickle.loads(tape)), mc.LogBarrier(), seed=4)
    np.testing.assert_array_equal(
        [policy for (policy,) in play([alone], 30)], [x[1] for x in iterates]
    )
    assert (alone.value, alone.gap) == (agents[1].value, agents[1].gap)


class Erratic:
    """Plays at random in float32, and reuses its buffer."""

    def start(self, seat, prediction, rng):
        state = Erratic()
        state.legal, state.rng, state.buffer = seat.legal, rng, np.empty(seat.shape, np.float32)
        return state

    def act(self):
        self.buffer[:] = (self.rng.random(self.buffer.shape) ** 8 + 1e-9) * self.legal
        self.buffer /= self.buffer.sum(-1, keepdims=True)
        return self.buffer

    def observe(self, utility, decay):
        utility[:] = np.nan


@pytest.mark.parametrize("learner", [mc.LogBarrier(), mc.LogBarrier(step_size=1e6), Erratic()])
@pytest.mark.parametrize("seed", range(4))
def test_the_certificate_bounds_the_true_gap_for_any_learner(seed, learner):
    game = awkward_game(seed, states=3, horizon=2)
    agents = agents_of(game, learner)
    exact = referee.true_gaps(game, play(agents, 6))
    assert (np.array([agent.gap for agent in agents]) >= exact).all()


def test_the_referees_true_gap_is_the_reference_one():
    trace = TRACES[1]
    game = mc.TabularGame.from_arrays(trace["rewards"], trace["transitions"])
    assert referee.true_gaps(game, trace["iterates"]) == pytest.approx(trace["exact_ce_gap"])


def test_stepping_out_of_order_is_refused_and_harms_nothing():
    game = random_game(0)
    first, second = agents_of(game)
    assert (first.gap, math.isnan(first.value)) == (math.inf, True)
    with pytest.raises(ValueError, match=r"Call act\(\) first"):
        first.learn()
    first.act()
    with pytest.raises(ValueError, match=r"Call learn\(\) next"):
        first.act()
    with pytest.raises(ValueError, match="player_1 is in round 0"):
        first.learn()
    second.act(), first.learn(), second.learn()
    orderly = agents_of(game)
    play(orderly, 1)
    np.testing.assert_array_equal(play([first, second], 2)[1][0], play(orderly, 2)[1][0])


def test_a_copy_of_all_the_agents_goes_on_alike():
    agents = agents_of(random_game(0))
    play(agents, 3)
    twins = copy.deepcopy(agents)
    np.testing.assert_array_equal(play(twins, 3)[2][1], play(agents, 3)[2][1])


def test_an_oracle_that_answers_in_the_wrong_shape_is_named():
    seat = mc.make_oracles(random_game(0))["player_1"].seat
    with pytest.raises(ValueError, match=r"oracle of player_1 answered with shape \(3, 3\)"):
        mc.Agent(Replayer(seat, [np.zeros((3, 3))]), mc.LogBarrier())


@pytest.mark.parametrize("step", [0, -1, np.nan, np.inf, "fast", "0.5", None, True])
def test_a_bad_step_size_is_refused(step):
    with pytest.raises(ValueError, match="step_size must be 'adaptive', 'theory' or a positive"):
        mc.LogBarrier(step_size=step)


@pytest.mark.parametrize("step", [1e-300, 1e12, 1e100])
def test_extreme_step_sizes_still_give_distributions(step):
    agents = agents_of(awkward_game(0, counts=(6, 5)), mc.LogBarrier(step_size=step))
    np.testing.assert_allclose(play(agents, 50)[-1][0].sum(-1), 1)
    assert math.isfinite(agents[0].gap)


class Tampered(Recorder):
    def __init__(self, oracle, tamper):
        super().__init__(oracle)
        self.tamper = tamper

    def query(self, t, h, values):
        answer = self.oracle.query(t, h, values)
        if (t, h) == (1, 0):
            self.tamper(values, answer)
        return answer


def interrupt(values, answer):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("tamper", "error", "message"),
    [
        (interrupt, KeyboardInterrupt, None),
        (lambda values, answer: values.fill(0), ValueError, "read-only"),
        (lambda values, answer: answer[2, 1].fill(np.nan), ValueError, "step 0, state 2, action 1"),
    ],
)
def test_a_round_that_goes_wrong_half_way_never_leaves_a_false_certificate(tamper, error, message):
    first, second = mc.make_oracles(random_game(0)).values()
    agents = [mc.Agent(oracle, mc.LogBarrier()) for oracle in (Tampered(first, tamper), second)]
    with pytest.raises(error, match=message):
        play(agents, 1)
    with pytest.raises(ValueError, match="certificate is void"):
        agents[0].learn()
