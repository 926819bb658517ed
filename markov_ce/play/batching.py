"""Stepping several matches at once, so that an agent is asked about all of them in one call."""

from collections.abc import Sequence
from typing import Any

from markov_ce.play.agents import Player, Relay, asking_cue, takes_batches
from markov_ce.play.match import Match


class _Question:
    """One move in one match. It passes down through any relays, to the `agent` that they ask."""

    __slots__ = ("_relays", "agent", "cue", "info", "match", "observation")

    def __init__(self, match: Match, name: Any) -> None:
        self.match = match
        self.cue = match.cues[name]
        self.observation = match.driver.observations[name]
        self.info = match.driver.infos.get(name, {})
        self.agent: Player = match.playing[name]
        self._relays: list[tuple[Relay, Any]] = []  # Each with the info that it is shown.
        while isinstance(relay := self.agent, Relay):
            self._relays.append((relay, self.info))
            self.info = relay.passed_on(self.info)
            self.agent = relay.agent

    def asked_alone(self) -> Any:
        """The agent's choice."""
        outer = asking_cue.set(self.cue)
        try:
            return self.agent(self.observation, self.info)
        finally:
            asking_cue.reset(outer)

    def action_after(self, proposal: Any) -> Any:
        """What the relays make of the agent's choice."""
        for relay, info in reversed(self._relays):
            proposal = relay.decide(self.observation, info, proposal)
        return proposal


def step_together(matches: Sequence[Match]) -> None:
    """Take one step in each match. A batch holds one seat's moves, whose views have one form."""
    batches: dict[tuple[Any, int], list[_Question]] = {}
    for match in matches:
        for name in match.driver.movers:
            question = _Question(match, name)
            batches.setdefault((name, id(question.agent)), []).append(question)

    chosen: dict[Match, dict[Any, Any]] = {match: {} for match in matches}
    for (name, _), questions in batches.items():
        try:
            for question, proposal in zip(questions, _proposals(questions), strict=True):
                chosen[question.match][name] = question.action_after(proposal)
        except Exception as error:
            raise questions[0].match.failure(name, error) from error
    for match, actions in chosen.items():
        match.play(actions)


def _proposals(questions: list[_Question]) -> Any:
    """The actions of the one agent to whom all the questions come."""
    agent: Any = questions[0].agent
    if not takes_batches(agent):
        return [question.asked_alone() for question in questions]
    observations = [question.observation for question in questions]
    actions = agent.batch(observations, [question.info for question in questions])
    if not hasattr(actions, "__len__") or len(actions) != len(questions):
        raise ValueError(
            f"batch gave {actions!r:.200} for {len(questions)} observations. It must give an "
            "action for each."
        )
    return actions
