import itertools
import re

import numpy as np
import pytest

import markov_ce as mc

OUTCOMES = """NFG 1 D "A \\"title\\" {
over lines" { "Zoë" "" }
{ { "up" "up" "}" } { "" "r\\"" } } "a comment"
{ { "" 1/3, -2.5e1 } { "named" 4 .5 } }
1 2 0 0 2 1
"""
HEAD = 'NFG 1 R "" { "a" "b" } { 2 2 }\n'


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "game.NFG").write_bytes(text if isinstance(text, bytes) else text.encode())
        return mc.load_game(tmp_path / "game.NFG", **options)

    return load


@pytest.mark.parametrize("saved", [OUTCOMES, "\ufeff" + OUTCOMES.replace("\n", "\r\n")])
def test_outcomes_with_awkward_names(load, saved):
    game = load(saved, horizon=3)
    assert (game.players, game.horizon) == (("Zoë", "player_1"), 3)
    assert game.actions == (("up", "up (1)", "}"), ("0", 'r"'))
    assert game.to_arrays()[0][2, 0].tolist() == [
        [[1 / 3, -25], [0, 0]],
        [[4, 0.5], [4, 0.5]],
        [[0, 0], [1 / 3, -25]],
    ]


@pytest.mark.parametrize("seed", range(20))
def test_random_games_read_back(load, seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 4, rng.integers(1, 5))
    rewards = rng.normal(size=(*counts, len(counts))) * 10.0 ** rng.integers(-8, 8)
    profiles = [p[::-1] for p in itertools.product(*map(range, counts[::-1]))]
    payoffs = [" ".join(map(repr, rewards[p].tolist())) for p in profiles]
    named = ["{" + "".join(f'"s{a}"' for a in range(count)) + "}" for count in counts]
    order = rng.permutation(len(profiles))
    outcomes = "{" + "".join(f'{{"" {payoffs[k]}}}' for k in order) + "}"
    body = [outcomes, *map(str, order.argsort() + 1)] if seed % 2 else payoffs
    players = [f'"p{i}"' for i in range(len(counts))]
    words = ["NFG 1 R", '""', "{", *players, "} {", *(named if seed % 3 else map(str, counts)), "}"]
    game = load("".join(word + rng.choice([" ", "\n", "\t "]) for word in words + body))
    np.testing.assert_array_equal(game.to_arrays()[0], rewards[None, None])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "1 2 3 4 5 6 7", "line 2: The file has 7 payoffs, and needs 8"),
        (HEAD + "1 2 3 4 5 6 7 8\n9", "line 3: The file has 9 payoffs, and needs 8"),
        (HEAD + "1 2 3\n1/0 5 6 7 8", "line 3: Expected a finite payoff .* not '1/0'"),
        (HEAD + "1e999999999", "line 2: Expected a finite payoff"),
        (HEAD + "nan", "not 'nan'"),
        (HEAD + '{ { "" 1 } } 1 1 1 1', "line 2: This outcome has 1 payoffs, and needs 2"),
        (HEAD + '{ { "" 1 2 } } 1 1 2 1', "from 0 to 1, not '2'"),
        (HEAD + '{ { "" 1 2 } } 1 1 1', "3 outcome numbers, and needs 4"),
        (HEAD + '{ { "" 1 2 }', "the file ends"),
        ('NFG 1 R "" { "a" "b', "never closed"),
        ('NFG 1 R "" { "a" "b" } { 2 }', r"2 players, with \[2\] strategies"),
        ('NFG 1 R "" { "a" "b" } { 99999 99999 }', "limit of 2,000,000 action profiles"),
        ('NFG 1 R "" {' + '"a"' * 40 + "} {" + " 1" * 40 + "}", "at most 29"),
        ('EFG 2 R "" { "a" "b" }', "line 1: Expected 'NFG', not 'EFG'"),
        ("", "line 1: Expected 'NFG'"),
        (OUTCOMES.encode("latin-1"), "line 2: This is not UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(load, text, message):
    with pytest.raises(ValueError, match=rf"game\.NFG: .*{message}"):
        load(text)


@pytest.mark.slow
def test_mutated_text_gives_a_game_or_an_error_with_the_line(load):
    rng, results = np.random.default_rng(0), []
    splinters = [*'{}"\\/,.-e0 \n\0é', "9" * 400, "1e200", "", "{}", '""']
    for k in range(1500):
        text = list(OUTCOMES if k % 2 else HEAD + "1 2 3/4 4 5 6e1 7 -8")
        for place in rng.integers(len(text), size=rng.integers(1, 4)):
            text[place] = splinters[rng.integers(len(splinters))]
        try:
            results.append(load("".join(text)).num_states)
        except ValueError as error:
            results.append(re.sub(r".*: line \d+: .*", "line", str(error)))
    assert set(results) == {1, "line"}


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.nfg").open("wb") as file:
        file.truncate(201 * 10**6)
    with pytest.raises(ValueError, match="201 MB, and the limit is 200 MB"):
        mc.load_game(tmp_path / "huge.nfg")
