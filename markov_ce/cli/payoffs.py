"""The work of `markov-ce payoffs`."""

from typing import Any

from markov_ce._support.checks import unknown_name
from markov_ce._support.files import as_path
from markov_ce.cli.games import game_fields, game_title, require_public_state
from markov_ce.cli.json_text import json_text, members
from markov_ce.cli.messages import INTERRUPTED, interruptible
from markov_ce.cli.pictures import Picture
from markov_ce.cli.solve import result_file
from markov_ce.envs.protocol import MarkovGame
from markov_ce.plots.sets import plot_payoff_set
from markov_ce.solvers.whole_game.payoff_set import payoff_set
from markov_ce.solvers.whole_game.result import PayoffSet


def run(
    name: str,
    game: MarkovGame,
    output: str | None,
    save: str | None,
    pair: str | None,
    *,
    as_json: bool,
    **options: Any,
) -> int:
    """Solve, print and draw. Return the exit status."""
    require_public_state(game, "payoffs", "For one equilibrium, use solve --method nash")
    if pair is not None and output is None:
        raise ValueError("--pair chooses the axes of the picture, so it needs --output.")
    drawing = None if output is None else (Picture(output), _seats(game, pair))
    file = None if save is None else result_file(save, "--save", name)
    if file and output and file.resolve() == as_path(output, "--output").resolve():
        raise ValueError("The picture would replace the saved set. Give --save another name.")
    with interruptible():
        found = payoff_set(game, **options)
    text = _as_json(name, found) if as_json else f"{game_title(name, game.spec)}\n{found}"
    print(text, flush=True)
    if file is not None:
        found.save(file)
    if drawing:
        plot_payoff_set(found, players=drawing[1], ax=drawing[0].axes)
        drawing[0].save()
    return INTERRUPTED if found.stop_reason == "interrupted" else 0


def _seats(game: MarkovGame, pair: str | None) -> tuple[int, int]:
    names = game.spec.labels.players
    chosen = names[:2] if pair is None else [name.strip() for name in pair.split(",")]
    for name in chosen:
        if name not in names:
            raise unknown_name("player", name, names)
    if len(chosen) != 2 or chosen[0] == chosen[1]:
        raise ValueError(f"A picture needs two different players, of {', '.join(names[:30])}.")
    return names.index(chosen[0]), names.index(chosen[1])


def _as_json(name: str, found: PayoffSet) -> str:
    sets = members(found, "threats recommendations vertices average_vertices directions bounds")
    certificate = members(found, "error gap converged stop_reason")
    return json_text(game_fields(name, found.game) | sets | certificate)
