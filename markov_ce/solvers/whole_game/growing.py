"""An endless game's inner sets, where their points will not come to rest but at a high price.

With few directions and patient players the points may move in cycles, though their hull stands
still. But a pass of the operator on equilibria gives equilibria. So plain passes from any sets that
are at rest are all valid, if each is kept as a *layer* that promises the one before it.
"""

from collections.abc import Callable, Iterator

from markov_ce._support.arrays import Floats
from markov_ce.solvers.whole_game.model import Stage
from markov_ce.solvers.whole_game.step import Attained, Bounded, attain_step

# How many times its tolerance some inner sets' error is.
Shortfall = Callable[[Attained], float]

_MOST_PROMISES = 10**7


def grown(
    stage: Stage,
    bounded: Bounded,
    minmax: Floats | None,
    taste: float,
    bases: list[Attained],
    shortfall: Shortfall,
    passes: Iterator[None],
) -> Attained:
    """Add layers to the best of the `bases`, until the error is small or falls too slowly."""
    base = min(bases, key=lambda x: shortfall(attain_step(stage, x.sets, minmax, bounded, taste)))
    length, layers = 1 / (1 - stage.discounts.max()), [base._replace(layers=())]
    promises = sum(len(layer.solved.plays.promised) for layer in base.layers)
    stride, errors = int(min(2 + length / 10, 20)), dict[int, float]()
    for done, _ in enumerate(passes):
        layers.append(attain_step(stage, layers[-1].sets, minmax, bounded, taste))
        promises += len(layers[-1].solved.plays.promised)
        if done % stride == 0:
            error = errors[done] = shortfall(layers[-1])
            # What is left to gain falls by about the discount at each pass.
            hope = 2 * length / stride * (errors.get(done - stride, 2 * error) - error)
            if error <= 1 or not error - hope <= 1 or promises > _MOST_PROMISES:
                break
    top = 1 + min(errors, key=errors.__getitem__)
    return layers[top]._replace(layers=(*layers[top - 1 :: -1], *base.layers))
