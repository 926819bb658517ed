import io

import numpy as np
import pytest
from matplotlib import rc_context
from matplotlib.figure import Figure

import markov_ce as mc

from games import CHICKEN, awkward_game, catalogue_game, matrix_game, run


@pytest.fixture
def ax():
    return Figure().subplots()


def test_convergence_has_a_line_for_each_player(ax):
    solution = mc.solve(awkward_game(0))
    assert mc.plot_convergence(solution, ax=ax) is ax
    drawn = np.transpose([line.get_ydata() for line in ax.lines[:2]])
    assert np.array_equal(drawn, solution.history.gaps)


@pytest.mark.parametrize("step", [0, 2])
def test_joint_play_is_the_occupancy_given_the_state(ax, step):
    solution = run(awkward_game(0), 6)
    chances = mc.occupancy(solution.game, solution.policy)[step, 1]
    drawn = mc.plot_joint(solution, 1, step=step, ax=ax).images[0].get_array()
    np.testing.assert_allclose(drawn, chances / chances.sum())


def test_values_move_one_player_and_its_ball(ax):
    solution = mc.solve_lp(catalogue_game("soccer", horizon=3))
    drawn = mc.plot_values(solution, ((1, 3), (2, 1), "B"), player=1, ax=ax).images[0].get_array()
    assert drawn.count() == 19
    for row, column in [(1, 4), (3, 2), (0, 4)]:
        state = solution.game.index(((1, 3), (row, column), "B"))
        assert drawn[row, column + 1] == solution.state_values[1, 0, state]


def test_names_are_drawn_as_text(ax):
    names = ["_a $\\nonsense$", "[b]$5 or $6"]
    game = matrix_game(CHICKEN, player_names=names, action_names=[names] * 2, state_names=names[:1])
    solution = mc.solve(game)
    mc.plot_joint(solution, names[0], ax=ax)
    mc.plot_convergence(solution, ax=ax.figure.add_subplot())
    with rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(text := io.StringIO(), format="svg")
    assert [text.getvalue().count(name) for name in names] == [5, 4]


def test_what_cannot_be_drawn_is_refused(ax):
    solution = run(awkward_game(0), 1)
    with pytest.raises(ValueError, match="Unknown kind"):
        mc.plot_values(solution, kind="gaps", ax=ax)
    with pytest.raises(ValueError, match="no step 3"):
        mc.plot_joint(solution, 0, step=3, ax=ax)
    with pytest.raises(ValueError, match="game is over"):
        mc.plot_joint(solution, 3, ax=ax)


def test_a_payoff_set_is_drawn_over_the_feasible_values():
    found = mc.payoff_set(mc.make_game("aumann"))
    points = {"$one": [1, 2], "two": [[3, 4], [5, 6]]}
    ax = mc.plot_payoff_set(found, points=points, players=(1, 0), ax=Figure().subplots())
    feasible, outer, inner = ({*map(tuple, patch.get_xy().round(3))} for patch in ax.patches)
    assert feasible == {(0, 0), (1, 5), (4, 4), (5, 1)}
    assert outer == inner == {(2, 2), (1, 5), (3.333, 3.333), (5, 1)}
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[2, 1]], [[4, 3], [6, 5]]]
    with pytest.raises(ValueError, match="two different players"):
        mc.plot_payoff_set(found, players=(0, 0), ax=ax)
    with pytest.raises(ValueError, match="each of the 2 players"):
        mc.plot_payoff_set(found, points={"three": [1, 2, 3]}, ax=ax)


def test_feasible_values_heed_each_players_own_discount():
    # The impatient player is best served first, and the patient one later.
    game = mc.TabularGame.from_arrays(
        np.eye(2).reshape(1, 2, 1, 2), np.ones((1, 2, 1, 1)), horizon=2, discount=[0.5, 1]
    )
    ax = mc.plot_payoff_set(mc.payoff_set(game), ax=Figure().subplots())
    assert {*map(tuple, ax.patches[0].get_xy())} == {(1.5, 0), (1, 1), (0, 2), (0.5, 1)}


def test_two_runs_share_one_legend(ax):
    for label in ("first", "second"):
        mc.plot_convergence(mc.solve(catalogue_game("chicken")), ax=ax, label=label)
    shown = [text.get_text() for text in ax.get_legend().get_texts()]
    assert shown == ["first: row", "first: column", "target", "second: row", "second: column"]


def test_states_that_were_solved_loosely_are_marked():
    game = catalogue_game("small_soccer", horizon=3)
    for solution, is_loose in [(mc.solve_lp(game), False), (run(game, 1), True)]:
        ax = mc.plot_values(solution, game.states[0], ax=Figure().subplots())
        assert (bool(ax.collections), "loosely" in ax.get_xlabel()) == (is_loose, is_loose)


def test_values_of_states_that_are_pairs():
    solution = mc.solve_nash(game := mc.make_game("quality_ladder", levels=4))
    grid = mc.plot_values(solution, player=1).images[0].get_array()
    assert grid[3, 1] == solution.state_values[1, game.index((1, 3))]
    with pytest.raises(ValueError, match="not numbers or pairs of numbers"):
        mc.plot_values(mc.solve_lp(matrix_game(CHICKEN, state_names=["road"])))


def stock_game():
    """Its states are met out of order, and each has its own actions."""

    def step(stock, caught):
        rewards = [caught[0] * (2 - caught[1]), caught[1] * (stock - 2 * caught[0])]
        return [(0.5, 0.5, rewards), (0.3, 3.0, rewards), (0.2, 1.5, rewards)]

    return mc.TabularGame.from_rule(1.5, lambda x: [[0, x], [0.25, 1, 4]], step, horizon=3)


def test_values_of_states_that_are_numbers_are_a_line_in_their_order(ax):
    solution = mc.solve_lp(game := stock_game())
    mc.plot_values(solution, player=1, step=1, xlabel="Stock", ylabel="Profit", ax=ax)
    mc.plot_values(solution, ax=ax)
    expected = [[x, solution.state_values[1, 1, game.index(x)]] for x in (0.5, 1.5, 3.0)]
    assert ax.lines[0].get_xydata().tolist() == expected
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Stock", "Profit")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["player_1", "player_0"]


@pytest.mark.parametrize("player", [0, 1])
def test_the_mean_action_is_that_of_the_occupancy(ax, player):
    solution = run(game := stock_game(), 6)
    mc.plot_values(solution, kind="actions", player=player, step=2, ax=ax)
    occupancy = mc.occupancy(game, solution.policy)[2].sum(axis=2 - player)
    for stock, mean in ax.lines[0].get_xydata():
        chances = occupancy[game.index(stock)]
        assert mean == pytest.approx(np.average(game.actions[player], weights=chances))
    assert "loosely" in ax.get_legend().get_texts()[-1].get_text()


def test_actions_that_are_no_numbers_have_no_mean(ax):
    solution = mc.solve_lp(catalogue_game("small_soccer", horizon=3))
    with pytest.raises(ValueError, match="no number"):
        mc.plot_values(solution, kind="actions", ax=ax)


def test_cross_play_shows_one_players_values_under_the_members_names(ax):
    game = awkward_game(0, counts=(2, 2, 2))
    members = {"$1": lambda observation, info: 0, "_b": lambda observation, info: 1}
    table = mc.crossplay(game, dict.fromkeys(game.spec.agent_names, members), episodes=3)
    drawn = mc.plot_crossplay(table, player="player_1", ax=ax)
    assert (drawn.images[0].get_array()[1] == table.values[1, ..., 1].ravel()).all()
    assert drawn.get_xticklabels()[1].get_text() == r"\$1,  _b"
    assert "estimated from 3 episodes" in drawn.get_title()
    with pytest.raises(ValueError, match="player"):
        mc.plot_crossplay(table, player=3, ax=ax)
