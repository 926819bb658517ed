"""The command's arguments. Heavy imports wait inside the commands, so --help answers at once."""

import inspect
import io
import sys
from typing import Annotated

import typer

from markov_ce import __version__

app = typer.Typer(
    help="Find correlated equilibria of Markov games, and certify how close they are.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Typer's own layout shows a flag as if it took a value.
)

Game = Annotated[
    str,
    typer.Argument(
        metavar="GAME",
        help="One of 'markov-ce games', a file (.nfg .npz .csv .tsv .txt .xlsx .dta), or "
        "openspiel:NAME.",
    ),
]
Horizon = Annotated[
    str | None, typer.Option(help="The number of steps, or inf.", show_default="the game's own")
]
Monitoring = Annotated[
    str | None,
    typer.Option(
        help="actions, or states: what all see after a step.", show_default="the game's own"
    ),
]
Threats = Annotated[
    str | None,
    typer.Option(
        help="credible, or any: whether punishers must be willing.", show_default="credible"
    ),
]
Recommendations = Annotated[
    str | None,
    typer.Option(help="private, or public: who hears each action.", show_default="private"),
]
Tolerance = Annotated[
    float | None,
    typer.Option(
        help="How near to come to the bound on all equilibria.",
        show_default="0.1% of the reward scale a step",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Saved = Annotated[
    str, typer.Argument(metavar="FILE", help="From solve --output or payoffs --save.")
]
State = Annotated[
    str | None, typer.Option(help="A state's name, or start for the likeliest first.")
]
Threads = Annotated[
    int | None, typer.Option(help="The cores to use.", show_default="all, for a large game")
]
TimeLimit = Annotated[
    float | None, typer.Option(help="Stop with the best so far after this many seconds.")
]
Step = Annotated[int, typer.Option(help="The step of that state, from 0.")]
# The other options of `solve` go to its method.
_NOT_METHODS = "game", "horizon", "monitoring", "method", "seed", "episodes", "output", "json"
_WITH_GAME_OPTIONS = {"allow_extra_args": True, "ignore_unknown_options": True}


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
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name must print in any encoding.
        sys.stdout.reconfigure(errors="backslashreplace")


@app.command(context_settings=_WITH_GAME_OPTIONS)
def solve(
    context: typer.Context,
    game: Game,
    horizon: Horizon = None,
    monitoring: Monitoring = None,
    target_gap: Annotated[
        float | None,
        typer.Option(
            help="Stop at this gap, in reward units. 0 runs every iteration.",
            show_default="1% of the reward scale",
        ),
    ] = None,
    max_iterations: Annotated[
        int | None,
        typer.Option(
            help="Stop after this many iterations, rounds of a backward step, or episodes.",
            show_default="20000, or 100000",
        ),
    ] = None,
    method: Annotated[
        str,
        typer.Option(
            help="self-play, lp, nash, best, backward, v-learning, correlated-q or independent-q."
        ),
    ] = "self-play",
    learner: Annotated[
        str | None,
        typer.Option(
            help="log-barrier, regret-matching or hedge.",
            show_default="log-barrier, or regret-matching for backward",
        ),
    ] = None,
    step_size: Annotated[
        str | None,
        typer.Option(help="The learner's: adaptive, theory or a number.", show_default="adaptive"),
    ] = None,
    objective: Annotated[
        str | None,
        typer.Option(
            help="For lp and best: welfare, egalitarian, republican, none, or weights as 2,1.",
            show_default="welfare",
        ),
    ] = None,
    coarse: Annotated[
        bool, typer.Option("--coarse", help="For lp: select among the coarse equilibria.")
    ] = False,
    shocks: Annotated[
        str | None,
        typer.Option(help="For nash: private shocks to the rewards, logit or normal."),
    ] = None,
    scale: Annotated[
        str | None,
        typer.Option(
            help="The shocks' size in reward units, or one a player as 1,0.5.", show_default="1"
        ),
    ] = None,
    threats: Threats = None,
    recommendations: Recommendations = None,
    tolerance: Tolerance = None,
    threads: Threads = None,
    time_limit: TimeLimit = None,
    episodes: Annotated[
        int | None,
        typer.Option(
            help="Episodes of the closing rollout. 0 skips it.",
            show_default="10000, or fewer of a long game",
        ),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(help="Perturbs the learners' start and seeds the rollout."),
    ] = None,
    output: Annotated[str | None, typer.Option(help="Save the solution to this HDF5 file.")] = None,
    checkpoint: Annotated[
        str | None,
        typer.Option(help="For self-play: a folder to keep the run in.", show_default="OUTPUT.run"),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the run's last checkpoint.")
    ] = False,
    json: Json = False,
) -> None:
    """Solve GAME, then check the policy by playing it.

    The game's own options follow it, as in: solve garnet --states 50 --actions 3,2 --game-seed 7

    A file takes --initial and --discount. An OpenSpiel game takes --discount, --max-states and
    --reveal-state true.

    --method best finds the best equilibrium of the whole game, and takes --threats,
    --recommendations and --tolerance.

    Ctrl-C gives the best result so far, as --time-limit does.
    """
    from markov_ce.cli.games import game_from_words
    from markov_ce.cli.messages import user_messages
    from markov_ce.cli.methods import solver_of
    from markov_ce.cli.solve import run, run_folder

    given = ((k, v) for k, v in context.params.items() if v is not None and v is not False)
    flags = {name: value for name, value in given if name not in _NOT_METHODS}
    if checkpoint is None and output and method == "self-play":
        flags["checkpoint"] = run_folder(output)
    with user_messages():
        solver = solver_of(method, seed, flags)
        made = game_from_words([game, *context.args], context.params, _taken_flags())
        status = run(game, made, solver, episodes, seed or 0, output, as_json=json)
    raise typer.Exit(status)


@app.command(context_settings=_WITH_GAME_OPTIONS)
def payoffs(
    context: typer.Context,
    game: Game,
    horizon: Horizon = None,
    monitoring: Monitoring = None,
    threats: Threats = None,
    recommendations: Recommendations = None,
    tolerance: Tolerance = None,
    threads: Threads = None,
    time_limit: TimeLimit = None,
    output: Annotated[
        str | None, typer.Option(help="A picture to write: .png, .pdf or .svg.")
    ] = None,
    save: Annotated[str | None, typer.Option(help="Save the set to this HDF5 file.")] = None,
    pair: Annotated[
        str | None,
        typer.Option(help="The two players to draw, by name: A,B.", show_default="the first two"),
    ] = None,
    json: Json = False,
) -> None:
    """Find the values of all the equilibria of GAME.

    The game's own options follow it, as in solve. Ctrl-C gives the sets of the last whole round.
    """
    from markov_ce.cli.games import game_from_words
    from markov_ce.cli.messages import user_messages
    from markov_ce.cli.payoffs import run

    options = {"threats": threats or "credible", "recommendations": recommendations or "private"}
    limits = {"tolerance": tolerance, "threads": threads, "time_limit": time_limit}
    with user_messages():
        made = game_from_words([game, *context.args], context.params, _taken_flags())
        status = run(game, made, output, save, pair, as_json=json, **options, **limits)
    raise typer.Exit(status)


@app.command()
def show(file: Saved, state: State = None, step: Step = 0) -> None:
    """Summarise a saved solution or payoff set, for the start or for a state."""
    from markov_ce.cli.messages import user_messages
    from markov_ce.cli.saved import show_text

    with user_messages():
        print(show_text(file, state, step))


@app.command()
def evaluate(
    file: Saved,
    deviations: Annotated[int, typer.Option(help="How many of the best to list.")] = 5,
    json: Json = False,
) -> None:
    """Work out a saved policy's values and gaps anew, and say where to deviate."""
    from markov_ce.cli.messages import user_messages
    from markov_ce.cli.saved import evaluation_text

    with user_messages():
        print(evaluation_text(file, deviations, json))


@app.command()
def plot(
    file: Saved,
    output: Annotated[str, typer.Option(help="The picture to write: .png, .pdf or .svg.")],
    kind: Annotated[
        str | None,
        typer.Option(help="convergence, joint, values or actions.", show_default="convergence"),
    ] = None,
    state: State = None,
    step: Step = 0,
    player: Annotated[
        str | None, typer.Option(help="Whose values or actions.", show_default="the first")
    ] = None,
    xlabel: Annotated[str | None, typer.Option(help="The x axis's label.")] = None,
    ylabel: Annotated[str | None, typer.Option(help="The y axis's label.")] = None,
) -> None:
    """Draw a saved payoff set, or a solution's convergence, joint play, values or mean actions."""
    from markov_ce.cli.messages import user_messages
    from markov_ce.cli.saved import draw

    with user_messages():
        draw(
            file,
            output,
            kind=kind,
            state=state,
            step=step,
            player=player,
            xlabel=xlabel,
            ylabel=ylabel,
        )


@app.command(name="compile")
def compile_kernels() -> None:
    """Compile the kernels now, so that no later run waits for the compiler.

    Do it once for an image, or before a sweep on a cluster. The cache serves this kind of processor
    and these versions. NUMBA_CACHE_DIR chooses its folder.
    """
    from markov_ce.cli.compile import fill_cache
    from markov_ce.cli.messages import user_messages

    with user_messages():
        print(fill_cache())


@app.command()
def games() -> None:
    """List the catalogue, with each game's options and their defaults."""
    from markov_ce.cli.games import catalogue_text

    print(catalogue_text(_taken_flags()))


def _taken_flags() -> list[str]:
    from markov_ce.cli.games import flags_of

    return flags_of([*inspect.signature(solve).parameters, *inspect.signature(payoffs).parameters])
