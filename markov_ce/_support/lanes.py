"""The layout in which kernels keep their own state.

Cells sit `LANES` to a block, on the last axis of an array `[blocks, ..., lanes]`. Each innermost
loop then runs across cells, and compiles to vector instructions.
"""

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.kernels import kernel

LANES = 64


def block_count(cells: int, lanes: int = LANES) -> int:
    return -(-cells // lanes)


def to_blocks(cells: Floats, fill: float, lanes: int = LANES) -> Floats:
    """`[..., A] -> [blocks, A, lanes]`, with the spare lanes filled."""
    rows = cells.reshape(-1, cells.shape[-1])
    padded = np.full((block_count(len(rows), lanes) * lanes, rows.shape[1]), fill)
    padded[: len(rows)] = rows
    return np.ascontiguousarray(padded.reshape(-1, lanes, rows.shape[1]).transpose(0, 2, 1))


def from_blocks(blocks: Floats, cells: int) -> Floats:
    """`[blocks, ..., lanes] -> [cells, ...]`, the layout that is stored."""
    return np.moveaxis(blocks, -1, 1).reshape(-1, *blocks.shape[1:-1])[:cells]


def fill_blocks(blocks: Floats, cells: Floats) -> None:
    """Undo `from_blocks`. The spare lanes stay as they are."""
    block, lane = np.divmod(np.arange(len(cells)), blocks.shape[-1])
    np.moveaxis(blocks, -1, 1)[block, lane] = cells


def keep_lanes(blocks: Floats, cells: Ints) -> Floats:
    """Move these cells, which ascend, to the front, in place. Give the blocks that they fill."""
    lanes = blocks.shape[-1]
    _keep(blocks.reshape(len(blocks), -1), lanes, cells)
    return blocks[: block_count(len(cells), lanes)]


@kernel
def _keep(blocks: Floats, lanes: int, cells: Ints) -> None:
    flat, width = blocks.ravel(), blocks.shape[1]
    sources = (cells // lanes * width + cells % lanes).astype(np.uint64)
    for block in range(-(-len(cells) // lanes)):
        places = sources[block * lanes : (block + 1) * lanes]
        for row in range(0, width, lanes):
            source, target = flat[row:], blocks[block, row:]
            for k in range(len(places)):
                target[k] = source[places[k]]
