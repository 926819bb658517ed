import csv
import io
import itertools
import re
import sys
import zipfile
from fractions import Fraction

import numpy as np
import openpyxl
import pandas
import pytest

import markov_ce as mc

CLEAN = """state,a_Firm,a_rival,u_Firm,u_rival,to_state
delta,,,0.95,0,
NA,None,007,1250.5,-2,NA
NA,None,1e3,1.125,0.25,"NA: 0.4, war, cold: 0.5"
"war, cold",,wait,-1.5,3,
"""
SEMICOLONS = """state;a_Firm;a_rival;u_Firm;u_rival;to_state
delta;;;0,95;0;
NA;None;007;1.250,5;-2;NA
NA;None;1e3;1,125;0,25;NA: 0,4, war, cold: 0,5
war, cold;;wait;-1,5;3;
"""
REORDERED = """note,u_rival,Phi_na,a_Firm,"phi_war, cold",U_FIRM,A_rival, State
,0,,,,95%,,Delta
,-2,1,None,,"1,250.5",007,NA
why not,1/4,0.4,None,0.5,1.125,1e3,NA
,3,0,,0,−1.5,wait,"war, cold"
"""


@pytest.fixture
def load(tmp_path):
    def load(content, horizon=2):
        path = tmp_path / ("game.xlsx" if isinstance(content, list) else "game.csv")
        if isinstance(content, list):
            book = openpyxl.Workbook()
            book.active.append(["Notes on the game"])
            sheet = book.create_sheet("Game")
            for row in content:
                sheet.append(row)
            book.save(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return mc.load_game(path, horizon=horizon)

    return load


FORMS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons": "sep=;\n" + SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "reordered": REORDERED,
    "title and empty rows": 'The "state of play, 2026\n\n' + CLEAN.replace("\n", "\n,,,\n\n"),
    "spaces": CLEAN.replace(",0", " , 0").replace(",a_", ", a_").replace("NA,", " NA , "),
    "no last newline": CLEAN.strip(),
    "fractions with spaces": CLEAN.replace("NA: 0.4", "NA: 2 / 5"),
    "short rows": CLEAN.replace(",\n", "\n"),
    "workbook of text": [["A title"], [], *csv.reader(REORDERED.splitlines())],
}


@pytest.mark.parametrize("as_workbook", [False, True])
def test_an_accent_typed_in_two_ways_is_one_label(load, as_workbook):
    text = "state,a_p,u_p,to_state\ndelta,,1,\ncaf\xe9,go,1,cafe\u0301\ncafe\u0301,stay,2,caf\xe9\n"
    game = load(list(csv.reader(text.splitlines())) if as_workbook else text)
    assert (game.states, game.actions) == (("caf\xe9",), (("go", "stay"),))


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_gives_the_same_game(load, form):
    game = load(FORMS[form])
    rewards, transitions = game.to_arrays()
    assert (game.players, game.states) == (("Firm", "rival"), ("NA", "war, cold", None))
    assert game.actions == (("None", ""), ("007", "1e3", "wait"))
    assert (game.spec.discounts.tolist(), game.initial.tolist()) == ([0.95, 0], [1, 0, 0])
    played = (0, [0, 0, 1], [0, 0, 1], [0, 1, 2])
    assert rewards[played].tolist() == [[1250.5, -2], [1.125, 0.25], [-1.5, 3]]
    np.testing.assert_allclose(transitions[played], [[1, 0, 0], [0.4, 0.5, 0.1], [0, 0, 1]])


@pytest.mark.parametrize("seed", range(16))
def test_random_games_read_back(load, tmp_path, seed):
    rng = np.random.default_rng(seed)
    players, states = range(rng.integers(1, 4)), range(rng.integers(1, 5))
    counts = rng.integers(1, 4, (len(states), len(players)))
    rewards = rng.normal(size=(len(states), *counts.max(0), len(players))) * 100
    chances = rng.dirichlet(np.ones(len(states) + 1), rewards.shape[:-1])
    onward = [f"phi_{s}" for s in states] if seed % 2 else ["to_state"]
    rows = [["state", *(f"a_p{i}" for i in players), *(f"u_p{i}" for i in players), *onward]]
    rows.append(["delta", *[None] * len(players), *[0.5] * len(players), *[None] * len(onward)])
    cells = [(s, *joint) for s in states for joint in itertools.product(*map(range, counts[s]))]
    for cell in cells:
        moves = chances[cell][:-1].tolist()
        listed = ", ".join(f"{s}: {chance!r}" for s, chance in enumerate(moves))
        rows.append([*cell, *rewards[cell].tolist(), *(moves if seed % 2 else [listed])])
    with (tmp_path / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    for game in (load(rows), mc.load_game(tmp_path / "rows.csv", horizon=1)):
        assert game.states == (*map(str, states), None)
        assert sum(
            map(np.prod, zip(*(m[:-1].sum(1) for m in game.spec.legal), strict=True))
        ) == len(cells)
        for ours, theirs in zip(game.to_arrays(), (rewards, chances), strict=True):
            np.testing.assert_allclose([ours[0][c] for c in cells], [theirs[c] for c in cells])


def without(line):
    return "".join(text for k, text in enumerate(CLEAN.splitlines(True), 1) if k != line)


ONE = "state;a_p;u_p;to_state\ndelta;;1;\ns;x;{};s\n"
BAD = [
    (CLEAN + "NA,None,007,0,0,NA\n", r"line 6: State 'NA' with .* repeats line 3"),
    (
        CLEAN + "NA,go,007,0,0,NA\n",
        r"line 3: State 'NA' has no row for the actions \('go', '1e3'\)",
    ),
    (CLEAN + "NA,,007,0,0,NA\n", "line 6: An action is blank"),
    (CLEAN + ",go,007,0,0,NA\n", "line 6: The state is blank"),
    (CLEAN + "Total,,,1250,1.25,\n", "line 6: State 'Total' has no actions"),
    (without(5), "line 4: Unknown state 'war, cold'"),
    (without(2), "0 rows have the state delta"),
    (CLEAN + "delta,,,1,1,\n", "2 rows have the state delta, at line 2, at line 6"),
    (CLEAN[:-4], "line 5: The last row is short"),
    (CLEAN[: CLEAN.index(", war")], "line 4: A quotation mark is left open"),
    (
        CLEAN.replace('"NA: 0.4, war, cold: 0.5"', "NA: 0.4, NA: 0.5"),
        "line 4: This row has 7 cells",
    ),
    (CLEAN.replace("war, cold: 0.5", "NA: 0.5"), "line 4: to_state names 'NA' twice"),
    (CLEAN.replace("cold: 0.5", "cold"), "line 4: to_state is"),
    (CLEAN.replace("0.4", "0.6"), "line 4: .* sum of 1.1"),
    (CLEAN.replace("0.4", "-0.4"), "line 4: .* None may be negative"),
    (CLEAN.replace("0.95", "95"), "line 2: The discounts are"),
    (CLEAN.replace("-2", "n/a"), "line 3: In column u_rival, 'n/a' is no number"),
    (CLEAN.replace("-2", ""), "line 3: In column u_rival, a blank is no number"),
    (CLEAN.replace("u_rival", "u_rivl"), "line 1: The column u_rivl needs its own column a_rivl"),
    (CLEAN.replace("u_rival", "payoff"), "line 1: The column a_rival needs a column u_rival"),
    (CLEAN.replace("u_rival", "u_Firm"), "line 1: The column u_Firm appears twice"),
    (CLEAN.replace("to_state", "next"), "line 1: Give either"),
    (REORDERED.replace("Phi_na", "note"), r"State 'NA' \(line 3\) has no column phi_NA"),
    (ONE.format("1.250"), "line 3: In column u_p, '1.250' could be 1.25 or 1250"),
    (ONE.format("1,250"), "could be 1250 or 1.25"),
    (CLEAN.splitlines()[0], "No profiles follow"),
    (CLEAN.encode("utf-16"), "not UTF-8"),
    ("", "None of the first 100 rows is a header"),
    (
        [["state", "a_p", "u_p", "phi_s"], ["delta", None, 1], ["s", "x", 1, "=1/2"]],
        "row 3: The formula",
    ),
    (
        [["state", "a_p", "u_p", "to_state"], ["delta", None, 1], ["s", "x", 1, '=IF(1,"s","")']],
        "row 3: The formula",
    ),
    (CLEAN + "na,None,go,0,0,NA\n", "line 6: State 'na' differs from another only in letter case"),
    (
        "state,a_p,u_p,to_state,note\ndelta,,1,,\ns,x,1,s: 0.4, t: 0.6\nt,x,1,t,\n",
        "line 3: 't: 0.6' seems to belong to to_state",
    ),
    ("state,a_p,u_p,phi_s,phi_S\ndelta,,1,,\ns,x,1,0.5,0.5\n", "line 1: Two phi_ columns"),
    ([["nothing"]], "is a header"),
]


@pytest.mark.parametrize(("content", "message"), BAD, ids=[message for _, message in BAD])
def test_a_bad_table_is_refused_with_the_place(load, content, message):
    with pytest.raises(ValueError, match=message):
        load(content)


def test_a_likely_misspelling_is_refused_and_another_start_can_be_named(load):
    text = CLEAN + "AN,None,go,0,0,NA\n"
    with pytest.raises(ValueError, match=r"line 6: State 'AN' has one row.* add 'AN: 0'"):
        load(text)
    assert "AN" in load(text.replace("NA: 0.4", "AN: 0, NA: 0.4")).states


@pytest.mark.parametrize("onward", ["1.0", "1.00", "1.0: 1"])
def test_a_numbered_state_may_have_the_point_that_pandas_gives_it(load, onward):
    assert value_of(load(f"state,a_p,u_p,to_state\ndelta,,1,\n0,go,1,{onward}\n1,go,2,0.0\n")) == 3


@pytest.mark.parametrize(
    "rows",
    [
        "delta,,1,,\non,work,3,000,1,",
        "delta,,1,,\non,work,3,000,1",
        "delta,,1,,\non,work,2,1,,,",
        "delta,,1,,,\non,work,-3,000.5,1,",
        "delta,,0,9,\non,work,3,1,",
    ],
)
def test_a_comma_within_a_number_is_refused(load, rows):
    with pytest.raises(ValueError, match=r"line [23]: (A comma may|The row of discounts)"):
        load(f"state,a_p,u_p,phi_on,phi_off\n{rows}\noff,rest,0,,1\n")


def test_a_comma_at_the_end_of_every_row_is_passed_over(load):
    assert value_of(load("state,a_p,u_p,phi_on\ndelta,,1,,\non,work,3,1,\n")) == 6


@pytest.mark.parametrize(
    ("stored", "calculated", "value"), [(0, False, None), (0, True, 0), (5, False, 5)]
)
def test_the_zero_that_stands_for_an_uncalculated_formula_is_refused(
    load, tmp_path, stored, calculated, value
):
    with pytest.raises(ValueError, match="no calculated value"):
        load([["state", "a_p", "u_p", "to_state"], ["delta", None, 1], ["s", "x", "=A9"]])
    path = tmp_path / "filled.xlsx"
    with zipfile.ZipFile(tmp_path / "game.xlsx") as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            text = re.sub(r"</f><v ?(/>|></v>)", f"</f><v>{stored}</v>", old.read(name).decode())
            new.writestr(name, text.replace('fullCalcOnLoad="1"', "") if calculated else text)
    if value is None:
        with pytest.raises(ValueError, match="row 3: The formula =A9 has no calculated value"):
            mc.load_game(path, horizon=1)
    else:
        assert value_of(mc.load_game(path, horizon=1)) == value


def test_a_workbook_is_read_as_it_looks(tmp_path):
    book = openpyxl.Workbook()
    for sheet, reward in ((book.active, 9), (book.create_sheet(), 2)):
        sheet.append(["A title"])
        sheet.append(["state", "a_p", "u_p", "to_state"])
        sheet.append(["delta", None, 1])
        sheet.append(["s", "x", 1, "s", None, "a note"])
        sheet.append([None, "y", reward])
        for area in ("A1:D1", "A4:A5", "D4:D5"):
            sheet.merge_cells(area)
    book.active, book.worksheets[0].sheet_state = 1, "hidden"
    book.save(tmp_path / "game.xlsx")
    assert mc.solve_lp(mc.load_game(tmp_path / "game.xlsx", horizon=3)).values.tolist() == [6]


def test_a_table_is_endless_unless_it_is_given_a_horizon(load, tmp_path):
    assert load(CLEAN, horizon=None).horizon == float("inf")
    with pytest.raises(ValueError, match=r"discounts below 1.* that of rival is 1"):
        load(CLEAN.replace("0.95,0", "0.95,1"), horizon=None)
    assert mc.load_game(tmp_path / "game.csv", discount=0.5).spec.discounts.tolist() == [0.5, 0.5]


@pytest.mark.slow
def test_too_many_rows_are_refused(load):
    with pytest.raises(ValueError, match="limit of 2,000,000"):
        load(CLEAN + "NA,None,007,0,0,NA\n" * 2_001_000)


def test_a_damaged_workbook_and_a_missing_extra(load, tmp_path, monkeypatch):
    load(FORMS["workbook of text"])
    path, rng = tmp_path / "game.xlsx", np.random.default_rng(0)
    whole = path.read_bytes()
    for place in rng.integers(len(whole), size=60):
        path.write_bytes(whole[:place] + b"\xff" * 40 + whole[place + 40 :])
        try:
            assert mc.load_game(path, horizon=1).num_states == 3
        except ValueError as error:
            assert "no whole .xlsx" in str(error)  # noqa: PT017
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ValueError, match="tables extra"):
        mc.load_game(path, horizon=1)


def value_of(game):
    return mc.solve_lp(game).values[0]


@pytest.mark.parametrize(
    "cell",
    [
        "{a: 0.5, b: 0.5}",
        "{'a': 0.5, 'b': 0.5}",
        '""a"": .5, "" b"": 5e-1',
        "a: 0.5,, b: 0.5,",
        "{c}",
        "c,",
    ],
)
def test_every_spelling_of_a_transition_that_sgamesolver_reads(load, cell):
    rows = f'state,a_p,u_p,to_state\ndelta,,1,\ns,go,0,"{cell}"\ns,no,-9,"a: .3, b: .3, c: .4"\n'
    assert value_of(load(rows + "a,go,2,\nb,go,4,\nc,go,3,{}\n")) == 3


@pytest.mark.slow
def test_text_files_stata_files_and_long_cells(tmp_path):
    import pandas

    name, limit = "s" * 140_000, csv.field_size_limit()
    (tmp_path / "game.txt").write_text(f"state,a_p,u_p,to_state\ndelta,,0.9,\n{name},go,1,{name}\n")
    columns = {
        "state": ["delta", "s"],
        "a_p": ["", "go"],
        "u_p": np.float32([0.9, 1]),
        "phi_s": [None, 1],
    }
    pandas.DataFrame(columns).to_stata(tmp_path / "game.dta", write_index=False)
    for file in ("game.txt", "game.dta"):
        assert value_of(mc.load_game(tmp_path / file)) == pytest.approx(10, abs=1e-10)
    assert csv.field_size_limit() == limit
    (tmp_path / "cut.dta").write_bytes((tmp_path / "game.dta").read_bytes()[:-5])
    with pytest.raises(ValueError, match="no whole Stata file"):
        mc.load_game(tmp_path / "cut.dta")


@pytest.mark.parametrize(
    ("chances", "doubted"),
    [
        ("0.33,0.33,0.33", True),
        ("0.3,0.3,0.3", True),
        ("0.666,0.333,", True),
        ("0.33,0.333,0.333", True),
        ("33/100,33/100,33/100", False),
        ("0.4,0.2,0.2", False),
        ("0.99,,", False),
        ("0.5,0.4,", False),
    ],
)
def test_probabilities_that_seem_rounded_are_refused(load, chances, doubted):
    text = "state,a_p,u_p,phi_a,phi_b,phi_c\ndelta,,1,,,\n"
    text += f"a,go,1,{chances}\nb,go,1,,1,\nb,no,0,,,1\nc,go,1,,,1\n"
    if doubted:
        with pytest.raises(ValueError, match=r"line 3: .* may be rounded"):
            load(text)
    else:
        going_on = sum(map(Fraction, filter(None, chances.split(","))))
        assert value_of(load(text)) == pytest.approx(1 + going_on)


@pytest.mark.parametrize(
    "content",
    [
        "state,a_p,to_state,u_p,note\ndelta,,,0.9,\ns,go,,1,500,\n",
        "state,a_p,to_state,u_p,note\ndelta,,,0.9,\ns,go,,1,500\ns,no,,1,\n",
        "state,a_p,to_state,u_p,note\ndelta,,,0.9,\ns,go,,1,hi: 0.5\n",
        [["state", "a_p", "u_p", "phi_s"], ["delta", None, 0.9], ["s", "go", 1, None, 1]],
        [
            ["state", "a_p", "u_p", "phi_s"],
            ["delta", None, 0.9],
            ["s", "go", 1, None, None, "hi: 0.5"],
        ],
    ],
)
def test_a_number_or_a_transition_beside_the_table_is_refused(load, content):
    with pytest.raises(ValueError, match=r"(line|row) 3: (A comma|.* outside the table's own)"):
        load(content)


def test_notes_and_row_numbers_are_passed_over_in_silence(load):
    assert (
        value_of(
            load(",state,a_p,u_p,to_state,note\n0,delta,,1,,\n1,s,go,1,,at 12:30\n2,s,no,2,,\n")
        )
        == 2
    )


@pytest.mark.parametrize(
    "content",
    [
        'state,a_p,u_p,to_state\ndelta,,"0,9",\ns,go,1.125,\n',
        "state;a_p;u_p;to_state\ndelta;;0.9;\ns;go;1,125;\n",
    ],
)
def test_one_odd_decimal_mark_does_not_turn_a_decimal_into_thousands(load, content):
    with pytest.raises(ValueError, match=r"line 3: .* could be .* the file also has '0.9'"):
        load(content)


@pytest.mark.parametrize("index", [None, "state", ["state", "a_Firm"]])
def test_a_data_frame_is_read_as_its_file_is(load, index):
    frame = pandas.read_csv(io.StringIO(CLEAN), keep_default_na=False, na_values="", dtype=object)
    frame = frame.astype({"u_Firm": "float32", "u_rival": float})
    before = (frame := frame if index is None else frame.set_index(index)).copy()
    game, known = mc.load_game(frame, horizon=2), load(CLEAN)
    assert (game.spec.fingerprint, game.states) == (known.spec.fingerprint, known.states)
    assert frame.equals(before)
    with pytest.raises(ValueError, match="The DataFrame: the header"):
        mc.load_game(pandas.DataFrame(np.zeros((2, 2))))


def test_a_number_that_names_one_state_is_not_taken_as_the_index_of_another():
    rows = [{"state": s, "a_x": 0, "u_x": s, "to_state": s} for s in (1, 2, 3)]
    game = mc.load_game(pandas.DataFrame([{"state": "delta", "u_x": 0.5}, *rows]))
    for call in (game.index, lambda state: game.replace(initial=state)):
        with pytest.raises(ValueError, match="index of the state '2', and another is named '1'"):
            call(1)
    assert (game.index("1"), game.index(0)) == (0, 0)
