import numpy as np
import pytest

import markov_ce as mc

from games import awkward_game, random_arrays


@pytest.mark.parametrize("seed", range(6))
def test_random_games_read_back(tmp_path, seed):
    game = awkward_game(seed, counts=[(3, 2), (2,), (2, 1, 3)][seed % 3])
    (rewards, transitions), spec = game.to_arrays(), game.spec
    names = [[f"é{a}" for a in range(count)] for count in game.action_counts]
    np.savez_compressed(
        tmp_path / "game.npz",
        rewards=rewards,
        transitions=transitions,
        initial=game.initial,
        terminal=spec.terminal,
        discount=spec.discounts,
        state_names=[b"a", b"b", b"c", b"end"],
        **{f"legal_{i}": mask for i, mask in enumerate(spec.legal)},
        **{f"action_names_{i}": labels for i, labels in enumerate(names)},
    )
    back = mc.load_game(str(tmp_path / "game.npz"))
    assert (back.spec.fingerprint, back.states) == (spec.fingerprint, ("a", "b", "c", "end"))
    assert list(map(list, back.actions)) == names
    assert mc.solve_lp(back).values == pytest.approx(mc.solve_lp(game).values)


ARRAYS = dict(zip(("rewards", "transitions"), random_arrays(0), strict=True))


def test_scalars_and_a_horizon_that_replaces_the_files(tmp_path):
    np.savez(tmp_path / "game.npz", **ARRAYS, horizon=4, initial="y", state_names=["x", "y", "z"])
    game = mc.load_game(tmp_path / "game.npz")
    assert (game.horizon, game.initial.tolist()) == (4, [0, 1, 0])
    assert mc.load_game(tmp_path / "game.npz", horizon=9).horizon == 9


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({**ARRAYS, "state_names": np.array([{}, {}, {}])}, "'state_names' .* never unpickled"),
        ({**ARRAYS, "discont": 0.9}, "Did you mean 'discount'"),
        ({**ARRAYS, "legal_1": np.ones((3, 3))}, "legal_0"),
        ({"rewards": ARRAYS["rewards"]}, "no array 'transitions'"),
        ({**ARRAYS, "transitions": 2 * ARRAYS["transitions"]}, "game.npz: .* sum to 2"),
    ],
)
def test_a_bad_archive_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "game.npz", **arrays)
    with pytest.raises(ValueError, match=message):
        mc.load_game(tmp_path / "game.npz", horizon=1)


def test_a_cut_archive_is_refused(tmp_path):
    path = tmp_path / "game.npz"
    np.savez(path, **ARRAYS)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ValueError, match=r"no whole \.npz"):
        mc.load_game(path, horizon=1)


def test_a_horizon_repeats_tables_that_are_the_same_at_every_step(tmp_path):
    rewards, transitions = mc.make_game("chicken", horizon=2).to_arrays()
    np.savez(tmp_path / "game.npz", rewards=rewards, transitions=transitions)
    assert mc.load_game(tmp_path / "game.npz", horizon=5).horizon == 5
