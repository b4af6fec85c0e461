import numpy as np
import pandas as pd
import pytest

from pgmpy_brain import InputError, read_table
from pgmpy_brain.data.subjects import choose_subjects
from pgmpy_brain.exceptions import BrainWarning

N = 40
RNG = np.random.default_rng(0)
NUMBERS = RNG.permutation(N) + 1
IDS = [f"sub-{number}" for number in NUMBERS]
TABLE = pd.DataFrame({"participant_id": IDS, "score": RNG.normal(50, 9, N).round(1), "age": RNG.integers(40, 90, N)})
FILES = {f"sub-{number}_lesion": number for number in range(1, N + 1)}


@pytest.fixture(params=["file", "frame"])
def choose(request, tmp_path):
    def call(table, **options):
        table.to_csv(tmp_path / "study.csv", index=False)
        return choose_subjects(tmp_path / "study.csv" if request.param == "file" else table, **options)

    return call


def visits(table, rows=slice(None)):
    return pd.concat([table.assign(visit="acute", score=20.5), table[rows].assign(visit="late")], ignore_index=True)


@pytest.mark.parametrize("header", ["", "Unnamed: 0", "X", "...1", "_n", "id", "index", "record_id"])
@pytest.mark.parametrize("id_name", ["participant_id", "subject", "code"])
@pytest.mark.parametrize("start", [0, 1])
def test_row_numbers_are_never_the_ids(tmp_path, header, id_name, start):
    table = TABLE.rename(columns={"participant_id": id_name}).set_axis(range(start, N + start))
    table.to_csv(tmp_path / "study.csv", index_label=header)
    subjects = choose_subjects(tmp_path / "study.csv")
    if id_name == "code" and header in ("id", "record_id"):
        with pytest.raises(InputError, match="only count the rows, and 'code'"):
            subjects.join(FILES)
        subjects = choose_subjects(tmp_path / "study.csv", id_column="code")
    assert subjects.join(FILES)[0] == dict(zip(IDS, NUMBERS, strict=True))


def test_row_numbers_beside_bare_numbers_join_nothing_until_the_ids_are_named(tmp_path):
    TABLE.assign(participant_id=NUMBERS).rename(columns={"participant_id": "pt"})[5:].to_csv(tmp_path / "study.csv")
    with pytest.raises(InputError, match="--id"):
        choose_subjects(tmp_path / "study.csv").join(FILES)
    assert [*choose_subjects(tmp_path / "study.csv", id_column="pt").join(FILES)[0].values()] == [*NUMBERS[5:]]


@pytest.mark.parametrize("header", ["id", "record_id"])
@pytest.mark.parametrize("real", [{"code": IDS}, {"patient": NUMBERS}])
@pytest.mark.parametrize("change", [lambda table: table.sort_values("score"), lambda table: table.drop([3, 9])])
def test_row_numbers_join_nothing_after_sorting_or_with_gaps(choose, header, real, change):
    table = change(pd.DataFrame({header: range(1, N + 1), **real, "score": TABLE["score"]}))
    with pytest.raises(InputError, match=f"'{header}' may only count the rows.*--id"):
        choose(table).join(FILES)
    assert [*choose(table, id_column=next(iter(real))).join(FILES)[0].values()] == [*NUMBERS[table.index]]


@pytest.mark.parametrize("name", ["id", "subject", "participant_id"])
def test_numbers_are_the_ids_beside_columns_that_only_look_like_some(choose, name):
    others = {"test_order": NUMBERS[::-1], "scan": [f"s{9000 + k}" for k in NUMBERS], "family_id": NUMBERS // 2}
    assert [*choose(pd.DataFrame({name: NUMBERS, **others})).join(FILES)[0].values()] == [*NUMBERS]


def test_sessions_in_the_ids_are_named_until_one_is_picked(choose):
    table = visits(TABLE, slice(5)).assign(participant_id=lambda rows: rows.participant_id + "_ses-" + rows.visit)
    assert choose(table).notes[0].startswith("10 rows are sessions")
    assert not choose(table, where="visit==acute").notes


def test_what_is_no_table_is_refused():
    with pytest.raises(InputError, match=r"Expected a pandas DataFrame.*not Series"):
        choose_subjects(TABLE["score"])


def test_ids_may_count_from_one(choose):
    subjects = choose(TABLE.assign(participant_id=range(1, N + 1), scan=[f"s{9000 + k}" for k in NUMBERS]))
    assert [*subjects.join(FILES)[0].values()] == [*range(1, N + 1)]


@pytest.mark.parametrize("rows", [slice(None), slice(25)])
@pytest.mark.parametrize(
    ("name", "ids"), [("participant_id", IDS), ("code", IDS), ("RID", 7 * NUMBERS), ("Patnr", NUMBERS**2)]
)
def test_visits_are_refused_until_one_is_picked(choose, name, ids, rows):
    table = visits(TABLE.assign(participant_id=ids).rename(columns={"participant_id": name}), rows)
    with pytest.raises(InputError, match=f"'{name}' .*repeats.*--where"):
        choose(table)
    subjects = choose(table, where=["visit==late"])
    assert subjects.table["score"].tolist() == TABLE["score"][rows].tolist()
    assert not subjects.notes


@pytest.mark.parametrize(("name", "ids"), [("code", IDS), ("RID", 7 * NUMBERS)])
def test_visits_that_are_uneven_and_unlabelled_are_refused(choose, name, ids):
    table = TABLE.assign(participant_id=ids).rename(columns={"participant_id": name})
    with pytest.raises(InputError, match=f"'{name}' looks like an ID, and repeats"):
        choose(pd.concat([table[:count] for count in (N, 15, 8, 4, 2, 1)], ignore_index=True))


def test_row_numbers_with_gaps_do_not_make_visits_into_people(choose):
    table = visits(TABLE.rename(columns={"participant_id": "code"})).reset_index(names="X").drop([3, 8])
    with pytest.raises(InputError, match="'code' looks like an ID, and repeats"):
        choose(table)


def test_only_those_with_no_chosen_row_are_left_out(choose):
    joined, subjects = choose(visits(TABLE, slice(38)), where="visit==late").join({**FILES, "sub-99": 99})
    assert list(joined) == IDS[:38]
    assert subjects.left_out == {"no row in the table": ["sub-99"], "does not meet visit==late": IDS[38:]}


@pytest.mark.parametrize(("name", "ids"), [("subject", IDS), ("code", IDS), ("twin", 1000 + 3 * NUMBERS)])
def test_twins_go_on_and_their_family_is_named(choose, name, ids):
    table = TABLE.assign(participant_id=ids, family_id=np.arange(N) // 2).rename(columns={"participant_id": name})
    subjects = choose(table)
    assert len(subjects.table) == N
    assert [note.split()[0] for note in subjects.notes] == ["'family_id'"]


def test_sites_and_scores_are_not_people(choose):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.integers(0, 60, (120, 30))).add_prefix("score").assign(sex=rng.integers(0, 2, 120))
    table = table.assign(site_id=np.arange(120) % 6, clinic=[f"c{k % 30}" for k in range(120)])
    assert not choose(table, variables=["clinic"]).notes


def test_conditions_on_the_id_and_on_what_is_measured_later(choose):
    subjects = choose(TABLE, where=[f"participant_id!={IDS[0]}", "volume>2"], measured=["volume"])
    joined, subjects = subjects.join(FILES)
    assert list(joined) == IDS[1:]
    subjects = subjects.with_measures(pd.DataFrame({"volume": joined}))
    assert subjects.table["volume"].tolist() == [number for number in NUMBERS[1:] if number > 2]
    assert sorted(subjects.left_out["does not meet volume>2"]) == ["sub-1", "sub-2"]
    with pytest.raises(InputError, match="not a number"):
        choose(TABLE, where=["volume>big"], measured=["volume"])


def test_images_in_order_follow_all_the_rows(choose):
    joined, _ = choose(TABLE, where=f"participant_id!={IDS[1]}").join(dict(enumerate(range(N))), in_order=True)
    assert joined == {subject: place for place, subject in enumerate(IDS) if place != 1}


def test_a_code_is_refused_where_it_is_used_until_it_is_settled(choose):
    table = TABLE.assign(score=TABLE["score"].mask(TABLE.index < 2, -9999))
    for options in {"variables": ["score"]}, {"variables": ["Low=score<40"]}, {"where": "score<60"}:
        with pytest.raises(InputError, match=f"'score' has -9999.*'{IDS[0]}', '{IDS[1]}'.*--missing.*--not-missing"):
            choose(table, **options)
    assert len(choose(table, variables=["age"]).table) == N
    assert len(choose(table, variables=["score"], where="score>0").table) == N - 2
    for code in -9999, "-9999.0", "score=-9999":
        assert choose(table, variables=["score"], missing=[code]).table["score"].count() == N - 2
        assert choose(table, variables=["score"], not_missing=[code]).table["score"].min() == -9999


def test_a_code_spares_the_ids_and_other_columns(choose):
    table = pd.DataFrame({"ID": [99, 5, 7], "age": [99, 70, 71], "nihss": ["99", "NT", "4"]})
    chosen = choose(table, missing=["nihss=99", "NT", 5]).table
    assert chosen.index.astype(int).tolist() == [99, 5, 7]
    assert (chosen["age"].tolist(), chosen["nihss"].dropna().tolist()) == ([99, 70, 71], [4])


@pytest.mark.parametrize("error", ["#N/A", "#NULL!", "#DIV/0!", "#NAME?", "#WERT!", "#NV", "#¡VALOR!", "Err:502"])
def test_error_cells_are_missing_and_counted(choose, tmp_path, error):
    table = TABLE.assign(score=TABLE["score"].astype(object).mask(TABLE.index < 3, error))
    subjects = choose(table)
    assert subjects.n_error_cells == 3
    assert subjects.table["score"].dropna().tolist() == TABLE["score"][3:].tolist()
    table.to_excel(tmp_path / "study.xlsx", index=False)
    with pytest.warns(BrainWarning, match="missing: 3, in 'score'"):
        assert read_table(tmp_path / "study.xlsx")["score"].mean() == pytest.approx(TABLE["score"][3:].mean())


def test_a_frame_keeps_its_index_and_types():
    table = TABLE.set_index("participant_id").assign(site=pd.Categorical([1, 2] * 20), code="01", left=True)
    pd.testing.assert_frame_equal(choose_subjects(table).table, table)
