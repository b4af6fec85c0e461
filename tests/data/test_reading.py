import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pgmpy_brain import InputError, read_table
from pgmpy_brain.data.columns import numbers
from pgmpy_brain.data.conditions import condition, define, matching
from pgmpy_brain.data.writing import write_table
from pgmpy_brain.imaging.freesurfer import read_freesurfer

CLEAN = "ID,load,state,score\n004,0.5,none,3\n010,0.25,severe,n/a\n1,0,none,12\n"
EXPECTED = pd.DataFrame(
    {"load": [0.5, 0.25, 0], "state": ["none", "severe", "none"], "score": [3, None, 12]},
    pd.Index(["004", "010", "1"], name="ID"),
)


def read(tmp_path, text, encoding="utf-8", **options):
    (tmp_path / "study.csv").write_bytes(text.encode(encoding))
    return read_table(tmp_path / "study.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", " , ").replace("n/a", ""),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("\n", ",\n"),
        "Stroke study, 2020\n\n" + CLEAN,
        "Stroke study, 2020\nexported, checked\n" + CLEAN.replace(",", ";"),
        "Stroke study,,,\n" + CLEAN,
        CLEAN.removeprefix("ID"),
        CLEAN.replace(",", " "),
        CLEAN.replace(",", "   ").replace("\n", " \n  "),
        CLEAN.replace(",", " ").replace(".", ","),
        CLEAN.replace("\n", "\r"),
        "# made by hand, on Monday, at noon, by me\n" + CLEAN,
        ",ID,load,state,score\n3,004,0.5,none,3\n1,010,0.25,severe,NA\n7,1,0,none,12\n",
        '"ID" "load" "state" "score"\n"1" "004" 0.5 "none" 3\n"2" "010" 0.25 "severe" NA\n"3" "1" 0 "none" 12\n',
    ],
)
def test_a_file_as_users_save_it_reads_as_the_clean_one(tmp_path, text):
    pd.testing.assert_frame_equal(read(tmp_path, text), EXPECTED)


def test_a_workbook_with_a_title(tmp_path):
    EXPECTED.to_excel(tmp_path / "study.xlsx", startrow=2, startcol=1)
    pd.testing.assert_frame_equal(read_table(tmp_path / "study.xlsx"), EXPECTED)
    with pd.ExcelWriter(tmp_path / "study.xlsx", mode="a") as book:
        EXPECTED.to_excel(book, sheet_name="old")
    with pytest.raises(InputError, match="Several sheets"):
        read_table(tmp_path / "study.xlsx")
    pd.testing.assert_frame_equal(read_table(tmp_path / "study.xlsx", sheet="old"), EXPECTED)
    with pytest.raises(InputError, match=r"no sheet 'olt'. Did you mean 'old'"):
        read_table(tmp_path / "study.xlsx", sheet="olt")


def test_numbers_kept_as_text_in_a_workbook(tmp_path):
    table = pd.DataFrame({"volume": ["23.528", "987"], "score": ["1,5", "\u22122"]})
    table.to_excel(tmp_path / "study.xlsx", index=False)
    assert read_table(tmp_path / "study.xlsx").to_numpy().tolist() == [[23528, 1.5], [987, -2]]
    table.assign(volume=[23.528, 987]).to_excel(tmp_path / "study.xlsx", index=False)
    assert read_table(tmp_path / "study.xlsx").to_numpy().tolist() == [[23.528, 1.5], [987, -2]]


@pytest.mark.parametrize("delimiter", "\t;")
def test_a_code_does_not_turn_decimals_into_thousands(tmp_path, delimiter):
    table = read(tmp_path, "a,b\n1.234,0.5\nNT,2.5\n2.345,1\n".replace(",", delimiter), missing="NT")
    assert table["a"].dropna().tolist() == [1.234, 2.345]


def test_the_table_of_freesurfer_has_its_ids_under_a_fixed_header(tmp_path):
    text = ",Measure:volume,Left-Amygdala\n1,020,1577.7\n2,004,1400.1\n"
    assert read(tmp_path, text).index.tolist() == ["020", "004"]
    for header in "Measure:volume", "who":
        (tmp_path / "aseg.csv").write_text(text.replace("Measure:volume", header))
        assert read_freesurfer(tmp_path / "aseg.csv").index.tolist() == ["020", "004"]


def test_a_saved_series_and_a_table_that_was_saved_twice(tmp_path):
    assert read(tmp_path, ",a\n101,3\n102,4\n")["a"].to_dict() == {"101": 3, "102": 4}
    assert read(tmp_path, ",Unnamed: 0,ID,a\n0,0,x,3\n1,1,y,4\n")["a"].to_dict() == {"x": 3, "y": 4}


def test_a_word_in_a_row_that_is_left_out_does_not_matter(tmp_path):
    table = read(tmp_path, "ID;visit;score\n1;a;3,5\n1;b;NT\n2;a;5\n2;b;6\n", where="visit==a")
    assert table["score"].to_dict() == {"1": 3.5, "2": 5}


def test_a_design_file_of_mricron(tmp_path):
    lines = ["#Version:0", "#Covary Volume\t0", "#CritPct\t16", "ImageName\tnaming", "1.voi\t2.5", "n 2.voi\t4"]
    (tmp_path / "design.val").write_text("\r\n".join(lines))
    assert read_table(tmp_path / "design.val")["naming"].to_dict() == {"1.voi": 2.5, "n 2.voi": 4}


@pytest.mark.parametrize("header", ["0,1,2", "ID,7,9", "#,a,b", "who,0.1,0.2"])
def test_a_header_may_hold_numbers(tmp_path, header):
    assert len(read(tmp_path, f"{header}\n1,5,6\n2,7,8\n")) == 2


def test_cells_far_down_a_long_file_are_read_like_the_first(tmp_path):
    rows = [f"s{k};{k},5;TRUE;x" for k in range(300)]
    table = read(tmp_path, "\n".join(["ID;a;b;note", 'first;1;TRUE;"two\n\nlines"', *rows, "", "last;1.234,5;FALSE;"]))
    assert table["a"].tolist() == [1, *(k + 0.5 for k in range(300)), 1234.5]
    assert table["b"].unique().tolist() == ["TRUE", "FALSE"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "004,0,none,1\n", "'ID' repeats '004'"),
        (CLEAN + ",0,none,1\n", "Row 5 has no 'ID'"),
        (CLEAN + "7,0,none\n", "Row 5 has fewer cells"),
        (CLEAN + "7,0,5,none,1\n", "Row 5 has a cell in column 5"),
        (CLEAN + CLEAN, "Row 5 repeats the header"),
        (CLEAN.replace("score", "load"), "More than one column is named 'load'"),
        (CLEAN.replace("severe", '"severe'), "not a CSV"),
        ("ID,load\n", "no header with rows"),
        ("a;b\n1.234;1\n987;2\n", "'1.234' could be a decimal or a thousand"),
        ('a,b\n"1,234",1\n987,2\n', "'1,234' could be a decimal or a thousand"),
        (CLEAN + "Total,0.75,,15\n", "Row 5 .*no subject"),
        ("", "no header with rows"),
        (CLEAN.partition("\n")[2], "no header: row 1"),
        ("sub-1 3.5 4\nsub-2 2 7\nsub-3 1 1\n", "no header: row 1"),
        (CLEAN.replace(",score", ""), "Row 2 has a cell in column 4"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=f"study.csv.*{message}"):
        read(tmp_path, text)


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(InputError, match="CSV UTF-8"):
        read(tmp_path, CLEAN.replace("severe", "sévère"), "cp1252")


def test_a_text_cell_matters_only_when_its_column_is_used(tmp_path):
    table = read(tmp_path, "a,b\n70,1\n89+,2\n")
    assert numbers(table["b"]).tolist() == [1, 2]
    with pytest.raises(InputError, match=r"'a'.*row 3 is '89\+'"):
        numbers(table["a"])


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a;b\n1.234;1,5\n987;2\n", 1234),
        ("a;b\n1.234;1.5\n987;2\n", 1.234),
        ("a;b\n1,234;1\n987;2\n", 1.234),
        ("a;b\n1\u00a0234,5;1\n987;2\n", 1234.5),
        ("a;b\n1.234,5;1\n987;2\n", 1234.5),
        ('a,b\n"1,234",1.5\n987,2\n', 1234),
        ('a,b\n1.234,"1,5"\n987,2\n', 1.234),
        ("a\tb\n1.234\t1\n987\t2\n", 1.234),
    ],
)
def test_the_rest_of_the_file_tells_a_decimal_from_a_thousand(tmp_path, text, value):
    assert read(tmp_path, text)["a"].tolist() == [value, 987]


@given(st.lists(st.text("=+-@'\", é<b>;", min_size=1).map(lambda text: f"{text.strip()}x"), min_size=2, unique=True))
def test_names_survive_and_never_start_a_formula(tmp_path_factory, names):
    path, table = tmp_path_factory.mktemp("names") / "table.tsv", pd.DataFrame(-1.5, pd.Index(names, name="ID"), names)
    write_table(table, path)
    pd.testing.assert_frame_equal(read_table(path), table)
    cells = pd.read_csv(path, sep="\t", header=None)
    assert not any(cell.startswith(tuple("=+-@")) for cell in [*cells[0], *cells.iloc[0]])


def test_conditions_keep_missing_values_missing():
    assert condition(EXPECTED, "score >= 10").tolist() == [False, pd.NA, True]
    assert condition(EXPECTED, "state==none").tolist() == [True, False, True]
    variable, source = define(EXPECTED, "Severe=score>=10")
    assert (variable.name, source, variable.dropna().tolist()) == ("Severe", "score", ["no", "yes"])
    assert define(EXPECTED, "Load=load")[0].tolist() == [0.5, 0.25, 0]
    assert matching(["a[1]", "b_L", "b_R"], ["*_R", "a[1]"]) == ["a[1]", "b_R"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("score>=1+1", "not a number"),
        ("Score>1", "Did you mean 'score'"),
        ("state==mild", "no value"),
        ("score", "not a"),
    ],
)
def test_a_wrong_condition_is_named_and_never_run(text, message):
    with pytest.raises(InputError, match=message):
        condition(EXPECTED, text)


def test_a_state_spelt_two_ways_is_named():
    with pytest.raises(InputError, match="both 'M' and 'm'"):
        condition(pd.DataFrame({"sex": ["M", "F", "m"]}), "sex==M")
