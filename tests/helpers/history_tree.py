"""The best equilibrium of a tiny finite game, by one linear program over its tree of histories.

An unknown is the chance that the mediator tells a history's joint actions, given its states. It
shares no code with the library.
"""

import functools
import itertools

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

TOLERANCES = "primal_feasibility_tolerance", "dual_feasibility_tolerance"


class HistoryTree:
    def __init__(self, game, threats, recommendations="private"):
        self.game, self.spec, self.credible = game, game.spec, threats == "credible"
        self.public = recommendations == "public"
        self.rewards, self.moves = game.to_arrays()
        self.threat = functools.cache(self.threat)

    def threat(self, h, s, player):
        """The least that the player can be held to. Without credibility, only it need obey."""
        if h == self.game.horizon or self.spec.terminal[s]:
            return 0.0
        obeying = range(self.game.num_players) if self.credible else [player]
        return -self.best(-np.eye(self.game.num_players)[[player]], {s: 1.0}, h, obeying)

    def best(self, terms, start=None, first=0, obeying=None):
        """The greatest least of `terms @ values`."""
        spec, players = self.spec, self.game.num_players
        flows, rows, count = [], [], itertools.count()

        def visit(h, s, parent, chance):
            """The history's values, as a dict of unknowns to their rewards `[n]`."""
            if h == self.game.horizon or spec.terminal[s]:
                return {}
            options = [np.flatnonzero(legal[s]) for legal in spec.legal]
            unknowns = {joint: next(count) for joint in itertools.product(*options)}
            flows.append((dict.fromkeys(unknowns.values(), 1.0), parent, chance))
            returns = {joint: {k: self.rewards[h, s][joint]} for joint, k in unknowns.items()}
            later, is_hidden = {}, self.game.monitoring == "states"
            anywhere = sum(self.moves[h, s][joint] for joint in unknowns) * is_hidden
            for joint, k in unknowns.items():
                reached = np.flatnonzero(self.moves[h, s][joint] + anywhere)
                later[joint] = {to: visit(h + 1, to, k, 1.0) for to in reached}

            def onward(told, played):
                return {
                    m: self.moves[h, s][played][to] * spec.discounts * paid
                    for to, values in later[told].items()
                    for m, paid in values.items()
                }

            returns = {joint: values | onward(joint, joint) for joint, values in returns.items()}
            for i in range(players) if obeying is None else obeying:
                by_signal = {}
                for (joint, k), b in itertools.product(unknowns.items(), options[i]):
                    if b != joint[i]:
                        played = (*joint[:i], b, *joint[i + 1 :])
                        row = by_signal.setdefault((joint if self.public else joint[i], b), {})
                        row |= {m: -paid[i] for m, paid in returns[joint].items()}
                        row[k] += self.rewards[h, s][played][i]
                        if is_hidden:
                            for m, paid in onward(joint, played).items():
                                row[m] += paid[i]
                        else:
                            threats = [self.threat(h + 1, to, i) for to in range(spec.num_states)]
                            row[k] += spec.discounts[i] * self.moves[h, s][played] @ threats
                rows.extend(by_signal.values())
            return {k: paid for terms in returns.values() for k, paid in terms.items()}

        values = {}
        for s, chance in (start or dict(enumerate(spec.initial))).items():
            values |= visit(first, s, None, chance) if chance else {}
        last = next(count)
        rows += [{last: 1.0, **{k: -term @ paid for k, paid in values.items()}} for term in terms]
        equal = [flow if k is None else {**flow, k: -chance} for flow, k, chance in flows]
        # HiGHS may give up at these tolerances.
        for method, presolve in [("highs-ds", True), ("highs-ipm", True), ("highs-ipm", False)]:
            found = linprog(
                -np.eye(1, last + 1, last)[0],
                matrix(rows, last + 1),
                np.zeros(len(rows)),
                matrix(equal, last + 1),
                [chance if k is None else 0 for _, k, chance in flows],
                [(0, None)] * last + [(None, None)],
                method=method,
                options={**dict.fromkeys(TOLERANCES, 1e-10), "presolve": presolve},
            )
            if found.status != 4:
                break
        if found.status == 2:
            raise LookupError("There is no equilibrium.")
        return -found.fun


def matrix(rows, width):
    entries = [(value, r, k) for r, row in enumerate(rows) for k, value in row.items()]
    values, *places = zip(*entries, strict=True)
    return sparse.csr_array((values, places), (len(rows), width))
