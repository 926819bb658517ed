"""Exact certificates for agents whose own oracles may only estimate."""

from collections.abc import Mapping, Sequence

from markov_ce._support.arrays import Floats
from markov_ce._support.threads import spread
from markov_ce.agents.certificate import Certificate
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.spec import GameSpec
from markov_ce.oracles.player import player_oracles
from markov_ce.oracles.protocol import Oracle, Seats


class ExactCertificates:
    """Follows a run with exact oracles of its own. Nothing that it finds reaches the agents."""

    def __init__(self, game: MarkovGame, spec: GameSpec) -> None:
        self._oracles = list(player_oracles(spec, game.marginals).values())
        self.certificates = [Certificate(Seats([oracle.seat])) for oracle in self._oracles]

    def follow(self, t: int, policies: Sequence[Floats]) -> None:
        for oracle, policy in zip(self._oracles, policies, strict=True):
            oracle.submit(t, policy)
        rounds = list(zip(self.certificates, self._oracles, policies, strict=True))
        spread(lambda each: Certificate.update(*each), rounds)


def seated(oracles: Mapping[str, Oracle], spec: GameSpec) -> tuple[list[Oracle], GameSpec]:
    """A user's oracles in the order of the players, and the spec with their period."""
    if not isinstance(oracles, Mapping) or set(oracles) != set(spec.agent_names):
        raise ValueError(f"oracles must be a dict with the keys {spec.agent_names}.")
    first = getattr(oracles[spec.agent_names[0]], "seat", None)
    spec = spec.with_period(first.horizon) if first else spec
    for player, name in enumerate(spec.agent_names):
        seat = getattr(oracles[name], "seat", None)
        shape = spec.policy_shapes[player]
        if seat is None or (seat.player, seat.shape) != (player, shape):
            raise ValueError(
                f"oracles[{name!r}] is not that player's oracle for this game. Its seat must be "
                f"player {player}'s, with (steps, states, actions) = {shape}."
            )
    return [oracles[name] for name in spec.agent_names], spec
