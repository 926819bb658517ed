"""Plain NumPy versions of the kernels, which share no code with the library."""

import functools
import itertools
import math

import numpy as np


def joint_q(rewards, transitions, player, discount, values):
    """`r + γ P V` as `[S, A_1..A_n, K]`, for one step. `transitions` may be sparse."""
    shape = rewards.shape[:-1]
    future = transitions.reshape(math.prod(shape), -1) @ values
    return rewards[..., player, None] + discount * future.reshape(*shape, -1)


def marginal(q, policies, player):
    """Average `q[S, A_1..A_n, K]` over the others' `policies[j][S, A_j]`."""
    for other in reversed(range(len(policies))):
        if other != player:
            q = np.einsum("sa...,sa->s...", np.moveaxis(q, other + 1, 1), policies[other])
    return q


def barrier_argmax(z, legal):
    shortfall = np.where(legal, np.where(legal, z, -np.inf).max(-1, keepdims=True) - z, np.inf)
    root = np.ones((*z.shape[:-1], 1))
    while True:
        x = 1 / (root + shortfall)
        total = x.sum(-1, keepdims=True)
        if abs(total - 1).max() < 1e-13:
            return x / total
        root += total * (total - 1) / (x * x).sum(-1, keepdims=True)


def stationary(matrix):
    """Solve `Mᵀx = x` and `Σx = 1` as one linear system."""
    size = matrix.shape[-1]
    system = np.swapaxes(matrix, -1, -2) - np.eye(size) + 1.0
    return np.linalg.solve(system, np.ones((*matrix.shape[:-1], 1)))[..., 0]


class LogBarrier:
    """Algorithm 4, as a user would write a learner. A step of None is the adaptive one."""

    def __init__(self, step=None):
        self.step = step

    def start(self, seat, prediction, rng):
        return LogBarrierState(seat.legal, prediction, self.step)


class LogBarrierState:
    def __init__(self, legal, prediction, step):
        self.legal, self.step = legal, step
        uniform = legal / legal.sum(-1, keepdims=True)
        self.matrix = uniform[:, None, :]
        self.prediction = uniform[..., None] * prediction[..., None, :]
        self.sums = np.zeros_like(self.prediction)
        self.errors = self.local_norm(self.prediction)

    def local_norm(self, miss):
        weights = self.matrix**2
        mean = (weights * miss).sum(-1, keepdims=True) / weights.sum(-1, keepdims=True)
        return (weights * (miss - mean) ** 2).sum(-1, keepdims=True)

    def act(self):
        step = self.step or 1 / np.sqrt(self.errors + 1e-18)
        self.matrix = barrier_argmax(step * (self.sums + self.prediction), self.legal[:, None, :])
        self.x = stationary(self.matrix).clip(0) * self.legal
        return self.x

    def observe(self, utility, decay):
        paid = self.x[..., None] * utility[..., None, :]
        self.errors = decay**2 * (self.errors + self.local_norm(paid - self.prediction))
        self.sums, self.prediction = decay * (self.sums + paid), paid


class RegretMatching:
    """Predictive regret matching+ for each action, as a user would write it."""

    def __init__(self, floor):
        self.floor = floor

    def start(self, seat, prediction, rng):
        state = RegretMatching(self.floor)
        state.legal, state.x = seat.legal[:, None, :], seat.uniform()
        state.matrix, state.regrets = state.x[..., None, :], 0.0
        state.predicted = state.regret(prediction)
        return state

    def regret(self, utility):
        paid = self.x[..., None] * utility[..., None, :]
        return paid - (self.matrix * paid).sum(-1, keepdims=True)

    def act(self):
        weights = (np.maximum(self.regrets + self.predicted, 0) + self.floor) * self.legal
        self.matrix = weights / weights.sum(-1, keepdims=True)
        self.x = stationary(self.matrix).clip(0) * self.legal[:, 0]
        return self.x

    def observe(self, utility, decay):
        self.predicted = self.regret(utility)
        self.regrets = np.maximum(self.regrets + self.predicted, 0)


class Hedge:
    """Optimistic Hedge with the adaptive step, from the whole history and explicit weights."""

    def start(self, seat, prediction, rng):
        state = Hedge()
        state.legal, state.seen = seat.legal, [prediction]
        return state

    def act(self):
        seen, horizon = np.array(self.seen), len(self.seen[0])
        # The first prediction is a miss from 0, and has the weight of the first round.
        weights = np.array([math.comb(horizon + t, horizon) for t in range(len(seen))], float)
        weights = np.append(1, weights[:-1])[:, None, None, None] / weights[-1]
        misses = np.where(self.legal, weights * np.diff(seen, axis=0, prepend=0), np.nan)
        widths = np.nanmax(misses, -1, keepdims=True) - np.nanmin(misses, -1, keepdims=True)
        step = 1 / np.sqrt(((widths / 2) ** 2).sum(axis=0) + 1e-18)
        scores = np.where(self.legal, step * ((weights * seen)[1:].sum(axis=0) + seen[-1]), -np.inf)
        x = np.exp(scores - scores.max(-1, keepdims=True))
        return x / x.sum(-1, keepdims=True)

    def observe(self, utility, decay):
        self.seen.append(utility.copy())


class Run:
    """Algorithm 1 and the certificate, on tables with a step axis."""

    def __init__(self, spec, rewards, transitions, step=None):
        self.spec, self.rewards, self.transitions, self.t = spec, rewards, transitions, 0
        horizon, states = spec.horizon, spec.num_states
        self.units = [horizon * (np.ptp(bounds) or 1) for bounds in spec.reward_bounds]
        self.values = np.zeros((spec.num_players, horizon + 1, states, 2))
        self.swaps = [np.zeros((horizon, states, size, size)) for size in spec.action_counts]
        uniform = [[mask / mask.sum(-1, keepdims=True)] * horizon for mask in spec.legal]
        self.learners = []
        for i, mask in enumerate(spec.legal):
            q = np.array([self.query(i, h, uniform)[..., 0] for h in range(horizon)])
            self.learners.append(LogBarrierState(mask, q / self.units[i], step))

    def query(self, i, h, policies):
        discount, values = self.spec.discounts[i], self.values[i, h + 1]
        q = joint_q(self.rewards[h], self.transitions[h], i, discount, values)
        return marginal(q, [policy[h] for policy in policies], i)

    def iterate(self):
        self.t += 1
        horizon = self.spec.horizon
        alpha = (horizon + 1) / (horizon + self.t)
        policies = [learner.act() for learner in self.learners]
        for i, (x, swaps) in enumerate(zip(policies, self.swaps, strict=True)):
            utility, legal = np.empty_like(x), self.spec.legal[i][:, None, :]
            for h in reversed(range(horizon)):
                q = self.query(i, h, policies)
                mean = (x[h] * q[..., 0]).sum(-1)
                swaps[h] += alpha * (x[h][..., None] * q[:, None, :, 1] - swaps[h])
                self.values[i, h, :, 0] += alpha * (mean - self.values[i, h, :, 0])
                self.values[i, h, :, 1] = np.where(legal, swaps[h], -np.inf).max(-1).sum(-1)
                utility[h] = (q[..., 0] - mean[:, None]) / self.units[i]
            self.learners[i].observe(utility, self.t / (horizon + self.t))
        return policies

    @property
    def gaps(self):
        return (self.values[:, 0, :, 1] - self.values[:, 0, :, 0]) @ self.spec.initial


def index_weights(horizon, rounds):
    """`weights[t, j] = α_{t+1}^{j+1}`, by the products of equation (2)."""
    alpha = (horizon + 1) / (horizon + np.arange(1, rounds + 1))
    weights = np.zeros((rounds, rounds))
    for t, j in itertools.product(range(rounds), repeat=2):
        weights[t, j] = alpha[j] * np.prod(1 - alpha[j + 1 : t + 1]) * (j <= t)
    return weights


def v_learning_play(spec, episodes, player):
    """The mixed action of one V-learner at each step of these episodes, by explicit weights.

    An episode is a list of `(state, joint action, rewards)`.
    """
    horizon, discount, legal = spec.horizon, spec.discounts[player], spec.legal[player]
    low, high = spec.payoff_bounds[player]
    steps_left = [sum(discount**k for k in range(horizon - h)) for h in range(horizon)]
    policy = np.array([legal / legal.sum(-1, keepdims=True)] * horizon)
    values = np.outer(high * np.array(steps_left), np.ones(spec.num_states))
    visits, played = np.zeros(values.shape, int), []
    losses = np.zeros((*policy.shape, policy.shape[-1]))
    for episode in episodes:
        played.append([policy[h, s].copy() for h, (s, _, _) in enumerate(episode)])
        for h, (s, joint, rewards) in enumerate(episode):
            target, x, a = rewards[player], played[-1][h], joint[player]
            if h + 1 < len(episode):
                target += discount * min(high * steps_left[h + 1], values[h + 1, episode[h + 1][0]])
            visits[h, s] += 1
            t = visits[h, s]
            alpha, shrink = (horizon + 1) / (horizon + t), math.sqrt(horizon / t)
            bonus = 0.5 * shrink * (high - low)
            values[h, s] = (1 - alpha) * values[h, s] + alpha * (target + bonus)
            loss = (high * steps_left[h] - target) / ((high - low) * steps_left[h])
            weight, next_weight = (math.comb(horizon + j - 1, horizon) for j in (t, t + 1))
            losses[h, s, :, a] += weight * x * loss / (x[a] + 0.1 * shrink)
            matrix = np.exp(-6 * shrink * losses[h, s] / next_weight) * legal[s]
            policy[h, s] = stationary(matrix / matrix.sum(-1, keepdims=True)) * legal[s]
    return played


def v_learning_occupancy(game, episodes):
    """The occupancy of V-learning's output after these episodes, by following the shared one."""
    spec, transitions = game.spec, game.to_arrays()[1]
    played = [v_learning_play(spec, episodes, i) for i in range(spec.num_players)]
    weights = index_weights(spec.horizon, len(episodes))
    chances = np.zeros(transitions.shape[:-1])
    # Row k is the chance of each state with k as the shared episode.
    arrivals = np.tile(spec.initial / len(episodes), (len(episodes), 1))
    for h in range(spec.horizon):
        next_arrivals = np.zeros_like(arrivals)
        for k, s in itertools.product(range(len(episodes)), np.flatnonzero(~spec.terminal)):
            earlier = [j for j in range(k) if len(episodes[j]) > h and episodes[j][h][0] == s]
            draws = [
                (j, weights[len(earlier) - 1, i], [mixes[j][h] for mixes in played])
                for i, j in enumerate(earlier)
            ]
            uniform = [mask[s] / mask[s].sum() for mask in spec.legal]
            for j, weight, mixed in draws or [(0, 1.0, uniform)]:
                joint = arrivals[k, s] * weight * functools.reduce(np.multiply.outer, mixed)
                chances[h, s] += joint
                next_arrivals[j] += np.tensordot(joint, transitions[h, s], joint.ndim)
        arrivals = next_arrivals
    return chances


def true_gaps(game, iterates):
    """The exact gaps of Algorithm 2's policy, by a recursion over all histories."""
    spec, (rewards, transitions) = game.spec, game.to_arrays()
    weights = index_weights(game.horizon, len(iterates))
    x = [np.array(tables) for tables in zip(*iterates, strict=True)]

    def value_from(i, h, s, belief, deviates):
        if h == game.horizon or spec.terminal[s]:
            return 0.0
        by_action = np.zeros((game.action_counts[i],) * 2)
        for told in itertools.product(*(np.flatnonzero(mask[s]) for mask in spec.legal)):
            seen = belief @ weights * math.prod(x[j][:, h, s, a] for j, a in enumerate(told))
            for b in np.flatnonzero(spec.legal[i][s]) if deviates else [told[i]]:
                row = (h, s, *told[:i], b, *told[i + 1 :])
                later = [value_from(i, h + 1, to, seen, deviates) for to in range(game.num_states)]
                by_action[told[i], b] += seen.sum() * rewards[row][i]
                by_action[told[i], b] += spec.discounts[i] * transitions[row] @ later
        return by_action[:, spec.legal[i][s]].max(1).sum() if deviates else by_action.trace()

    last = np.eye(len(iterates))[-1]
    return np.array(
        [
            sum(
                chance * (value_from(i, 0, s, last, True) - value_from(i, 0, s, last, False))
                for s, chance in enumerate(game.initial)
                if chance
            )
            for i in range(game.num_players)
        ]
    )


def product(tables):
    """The joint table `[H, S, A_1..A_n]` of independent players."""
    joint = tables[0]
    for table in tables[1:]:
        joint = np.einsum("hs...,hsb->hs...b", joint, table)
    return joint


def markov_values(game, joint):
    """The values `[n, H, S]` of a joint table."""
    rewards, transitions = game.to_arrays()
    values = np.zeros((game.horizon + 1, game.num_states, game.num_players))
    for h in reversed(range(game.horizon)):
        q = rewards[h] + transitions[h] @ values[h + 1] * game.spec.discounts
        values[h] = (joint[h, ..., None] * q).sum(axis=tuple(range(1, q.ndim - 1)))
    return np.moveaxis(values[:-1], -1, 0)


def automaton_values(game, policy, coarse=False):
    """The values `[2, n]`, obeying and deviating, at each cell that play reaches, and at the start.

    It reads only the automaton's three members. An endless game is swept until it settles.
    """
    spec, (rewards, transitions) = game.spec, game.to_arrays()
    options = [list(itertools.product(*game.actions_at(state))) for state in game.states]
    starts = {(0, s, k): p * q for s, p in enumerate(game.initial) for k, q in policy.start.items()}
    cells, pending = {}, [cell for cell, p in starts.items() if p and not spec.terminal[cell[1]]]
    while pending:
        h, s, node = cell = pending.pop()
        if cell in cells:
            continue
        state, cells[cell] = game.states[s], []
        named = {
            tuple(labels[a] for labels, a in zip(game.actions_at(state), j, strict=True)): j
            for j in options[s]
        }
        for (told, chance), played in itertools.product(
            policy.recommend(h, state, node).items(), named
        ):
            row, onward = (h, s, *named[played]), {}
            if h + 1 < game.horizon:
                for k, q in policy.update(h, state, node, told, played).items():
                    for to in np.flatnonzero(transitions[row] * ~spec.terminal).tolist():
                        onward[(h + 1) % spec.steps, to, k] = q * transitions[row][to]
            cells[cell].append((chance, named[told], named[played], rewards[row], onward))
            pending += onward

    values, change = {cell: np.zeros((2, game.num_players)) for cell in cells}, 1
    while change > 1e-12:
        change = 0
        for cell in sorted(cells, key=lambda cell: -cell[0]):
            new, swaps = np.zeros((2, game.num_players)), [{} for _ in game.players]
            for chance, told, played, paid, onward in cells[cell]:
                later = sum((p * values[after] for after, p in onward.items()), np.zeros_like(new))
                q = chance * (paid + spec.discounts * later)
                new[0] += q[0] * (told == played)
                for i, by_told in enumerate(swaps):
                    if told[:i] + told[i + 1 :] == played[:i] + played[i + 1 :]:
                        by_action = by_told.setdefault(None if coarse else told[i], {})
                        by_action[played[i]] = by_action.get(played[i], 0) + q[1, i]
            new[1] = [sum(max(row.values()) for row in by_told.values()) for by_told in swaps]
            change, values[cell] = max(change, abs(new - values[cell]).max()), new
    return values, sum(p * values[cell] for cell, p in starts.items() if cell in values)
