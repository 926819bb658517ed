"""The command's arguments. Heavy imports wait inside the commands, so --help answers at once."""

from typing import Annotated

import typer

from markov_ce import __version__
from markov_ce.envs.catalogue import CATALOGUE

app = typer.Typer(
    help="Find correlated equilibria of Markov games, and certify how close they are.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"markov-ce {__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def solve(
    context: typer.Context,
    game: Annotated[str, typer.Argument(metavar="GAME", help=f"One of {', '.join(CATALOGUE)}.")],
    horizon: Annotated[
        int | None, typer.Option(help="The number of steps.", show_default="the game's own")
    ] = None,
    target_gap: Annotated[
        float | None,
        typer.Option(
            help="Stop at this gap, in reward units. 0 runs every iteration.",
            show_default="1% of the reward scale",
        ),
    ] = None,
    max_iterations: Annotated[
        int | None, typer.Option(help="Stop after this many iterations.", show_default="20000")
    ] = None,
    step_size: Annotated[str, typer.Option(help="adaptive, theory or a number.")] = "adaptive",
    episodes: Annotated[
        int, typer.Option(help="Episodes of the closing rollout. 0 skips it.")
    ] = 10_000,
    seed: Annotated[
        int | None,
        typer.Option(help="Perturbs the learners' start and seeds the rollout."),
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Solve GAME, then check the policy by playing it.

    The game's own options follow it, as in: solve garnet --states 50 --actions 3,2 --game-seed 7

    Ctrl-C gives the result of the last whole iteration.
    """
    from markov_ce.cli.games import game_from_words, literal
    from markov_ce.cli.messages import user_messages
    from markov_ce.cli.solve import run

    flags = [flag for parameter in context.command.params for flag in parameter.opts]
    with user_messages():
        status = run(
            game,
            game_from_words([game, *context.args], horizon, flags),
            target_gap=target_gap,
            max_iterations=max_iterations,
            step_size=literal(step_size),
            episodes=episodes,
            seed=seed,
            as_json=json,
        )
    raise typer.Exit(status)
