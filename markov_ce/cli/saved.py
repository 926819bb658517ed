"""The work of the commands that read a saved solution."""

from collections.abc import Hashable
from typing import Any, Literal, cast

import numpy as np

from markov_ce._support.checks import unknown_name
from markov_ce._support.text import abridged, printable, text_table
from markov_ce.cli.games import game_title, state_named
from markov_ce.cli.json_text import json_text, members
from markov_ce.cli.pictures import Picture
from markov_ce.cli.solve import policy_lines
from markov_ce.envs.any_game import spec_of
from markov_ce.envs.parallel import game_of
from markov_ce.envs.partially_observable import PartiallyObservableGame
from markov_ce.envs.provenance import provenance_of
from markov_ce.envs.spec import GameSpec
from markov_ce.evaluation.evaluate import evaluate
from markov_ce.evaluation.forward import joint_play
from markov_ce.plots.results import plot_convergence, plot_joint
from markov_ce.plots.sets import plot_payoff_set
from markov_ce.plots.values import plot_values
from markov_ce.solvers.core.solution import Solution
from markov_ce.solvers.loading import load_solution
from markov_ce.solvers.whole_game.result import PayoffSet

_MOST_ROWS, _LEAST_CHANCE = 20, 5e-5
_KINDS = "convergence", "joint", "values", "actions"
_SHOCK_OPTIONS = "shocks", "scale"
# The members that the evaluation of a partially observable game lacks.
_OF_PUBLIC_STATES = "cce_gaps", "subgame_gaps", "shocks", "scale"


def show_text(file: str, state: str | None, step: int) -> str:
    solution = load_solution(file)
    spec = spec_of(solution.game)
    if isinstance(solution, PayoffSet):
        return f"{game_title(file, spec)}\n{_set_from(solution, state, step)}"
    settings = ", ".join(f"{k}={v}" for k, v in solution.settings.items() if v is not None)
    lines = [game_title(file, spec), printable(f"{solution.method}({settings})"), str(solution)]
    lines += policy_lines(solution)
    if state is not None or step:
        _require_seen_state(solution, file, "Leave out --state and --step")
        lines += ["", _told(solution, spec.labels.index(_state(spec, state)), step)]
    return "\n".join(lines)


def _told(solution: Solution[Any], s: int, step: int) -> str:
    spec = game_of(solution.game).spec
    chances = joint_play(solution.game, solution.policy, step, s).ravel()
    likeliest = np.argsort(-chances, kind="stable")[:_MOST_ROWS]
    shown = likeliest[chances[likeliest] >= min(_LEAST_CHANCE, chances.max())]
    told = zip(*(spec.labels.joint_action(s, int(joint)) for joint in shown), strict=True)
    columns = {"chance": [f"{chance:.4f}" for chance in chances[shown]]}
    columns |= {
        f" {name}": list(map(str, acts))
        for name, acts in zip(spec.labels.players, told, strict=True)
    }
    when = "" if solution.state_gaps.ndim == 2 or solution.period == 1 else f" at step {step}"
    lines = [printable(f"Who is told what in state {spec.labels.states[s]}{when}:")]
    lines += [spec.boards[s]] if spec.boards else []
    rest = 1 - chances[shown].sum()
    return "\n".join(
        [*lines, text_table(columns), *[f"{rest:.4f}  all others"] * bool(rest >= _LEAST_CHANCE)]
    )


def evaluation_text(file: str, deviations: int, as_json: bool) -> str:
    solution = _solution_in(file)
    shocks = {name: value for name, value in solution.settings.items() if name in _SHOCK_OPTIONS}
    found = evaluate(solution.game, solution.policy, deviations=deviations, **shocks)
    sampled = found.gaps_95
    if not as_json:
        more = [] if sampled is None else [f"gaps_95: {abridged([f'{g:.3g}' for g in sampled])}"]
        return "\n".join([game_title(file, spec_of(solution.game)), str(found), *more])
    result = members(found, "players exact gap values gaps gaps_lower")
    result |= {name: getattr(found, name, None) for name in _OF_PUBLIC_STATES}
    result |= provenance_of(solution.game).marks | ({} if sampled is None else {"gaps_95": sampled})
    return json_text({**result, "deviations": [d._asdict() for d in found.deviations]})


def draw(
    file: str,
    output: str,
    *,
    kind: str | None,
    state: str | None,
    step: int,
    player: str | None,
    xlabel: str | None,
    ylabel: str | None,
) -> None:
    if kind not in (None, *_KINDS):
        raise unknown_name("kind", kind, _KINDS)
    picture = Picture(output)
    ax = picture.axes
    solution = load_solution(file) if kind is None else _solution_in(file)
    spec = spec_of(solution.game)
    players = spec.labels.players
    if player is not None and player not in players:
        raise unknown_name("player", player, players)
    if isinstance(solution, PayoffSet):
        plot_payoff_set(_set_from(solution, state, step), ax=ax)
    elif kind in (None, "convergence"):
        plot_convergence(solution, ax=ax)
    else:
        _require_seen_state(solution, file, "Draw --kind convergence")
        shown = _state(spec, state)
        if kind == "joint":
            plot_joint(solution, shown, step=step, ax=ax)
        else:
            seat = players.index(player) if player else 0
            by_state = cast(Literal["values", "actions"], kind)
            plot_values(solution, shown, player=seat, step=step, kind=by_state, ax=ax)
    picture.relabel(xlabel, ylabel)
    picture.save()


def _require_seen_state(solution: Solution[Any], file: str, advice: str) -> None:
    if isinstance(solution.game, PartiallyObservableGame):
        raise ValueError(
            f"{file} is of a partially observable game. Its players do not see the state, so it "
            f"has no play or values by state. {advice}, or use markov-ce evaluate, which says "
            "where a player could gain."
        )


def _solution_in(file: str) -> Solution[Any]:
    if isinstance(saved := load_solution(file), PayoffSet):
        raise ValueError(
            f"{file} holds a payoff set, and no one policy. Use show, or plot with no --kind."
        )
    return saved


def _set_from(found: PayoffSet, state: str | None, step: int) -> PayoffSet:
    if step:
        raise ValueError("A payoff set is for step 0. For a later one, solve a shorter --horizon.")
    return found if state is None else found.at(_state(found.game.spec, state))


def _state(spec: GameSpec, text: str | None) -> Hashable:
    """The state of this name, or else the likeliest first one."""
    if text is None or (text == "start" and "start" not in spec.labels.states):
        return spec.labels.states[int(spec.initial.argmax())]
    return state_named(spec.labels.states, text)
