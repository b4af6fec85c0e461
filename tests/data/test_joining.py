import pandas as pd
import pytest

from pgmpy_brain.data.joining import join_subjects
from pgmpy_brain.exceptions import BrainWarning, InputError


def join(names, ids):
    return join_subjects({name: name for name in names}, pd.DataFrame(index=pd.Index(ids, name="ID")))


@pytest.mark.parametrize(
    ("pattern", "ids"),
    [
        ("bwsr{}_lesion", ["sub-1", "sub-10", "sub-100"]),
        ("sub-{}_ses-1_T1w", ["1", "2", "10"]),
        ("{}_T1_run-2", ["1", "2", "21"]),
        ("mwp1{}", ["P01", "P02", "P010"]),
        ("lesion_{}", ["004", "04", "4"]),
        ("{}/mask", ["A 1", "A 1 b", "José"]),
        ("{}lesion", ["P1", "P11"]),
        ("{}_mask", ["sub-1_ses-1", "sub-1_ses-2", "sub-2_ses-1"]),
        ("{}_mask", ["OAS1_0001_MR1", "OAS1_0001_MR2"]),
    ],
)
def test_names_are_joined_by_id_not_by_order(pattern, ids):
    joined, left_out = join([pattern.format(subject) for subject in reversed(ids)], ids)
    assert list(joined.items()) == [(subject, pattern.format(subject)) for subject in ids]
    assert not left_out


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        (["sub-2", "sub-3", "sub-10_lesion"], ["sub-2", "sub-3", "sub-1"]),
        (["sub-2", "sub-3", "sub-1b"], ["sub-2", "sub-3", "sub-1"]),
        (["p2_ses-1", "p3_ses-1", "p7_ses-1"], ["2", "3", "1"]),
        (["A2_mask", "A3_mask", "BA1_mask"], ["A2", "A3", "A1"]),
        (["2", "3", "MNI152"], ["2", "3", "152"]),
    ],
)
def test_a_near_miss_is_listed_and_not_joined(names, ids):
    joined, left_out = join(names, ids)
    assert joined == dict(zip(ids[:2], names, strict=False))
    assert left_out == {"no row in the table": names[2:], "no image": ids[2:]}


@pytest.mark.parametrize(
    ("names", "ids", "message"),
    [
        (["sub-1_a", "sub-1_b"], ["sub-1"], "more than one file"),
        (["x", "y"], ["1", "2"], "None of the names"),
        (["1_2", "2_1"], ["1", "2"], "could be subject"),
    ],
)
def test_doubt_is_an_error(names, ids, message):
    with pytest.raises(InputError, match=message):
        join(names, ids)


def test_nothing_is_taken_in_order_unless_asked():
    frames, table = {0: "first", 1: "second"}, pd.DataFrame(index=["1", "0"])
    with pytest.raises(InputError, match="--in-order"):
        join_subjects(frames, table)
    assert join_subjects(frames, table, in_order=True)[0]["1"] == "first"
    with pytest.raises(InputError, match="2 and 1 rows"):
        join_subjects(frames, table[:1], in_order=True)
    with pytest.raises(InputError, match="no column of subject IDs"):
        join_subjects({"1": "1.nii"}, table.rename_axis("row"))


@pytest.mark.parametrize("pattern", ["sub-{:03}_lesion", "s{:03}_T1", "{:03}"])
def test_ids_that_lost_their_zeros_are_pointed_out(pattern):
    with pytest.raises(InputError, match="leading zeros"):
        join([pattern.format(number) for number in range(1, 121)], [str(number) for number in range(1, 121)])
    with pytest.warns(BrainWarning, match="^2 names .* leading zeros"):
        joined, _ = join([pattern.format(number) for number in range(98, 121)], [*map(str, range(98, 121))])
    assert list(joined) == [*map(str, range(100, 121))]


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        (["1", "2", "12"], ["1.voi", "2.voi", "12.voi"]),
        (["wP1_lesion", "wP2_lesion"], ["P1_lesion.nii.gz", "P2_lesion.NII"]),
        (["a", "b"], ["C:\\study\\a.nii", "C:\\study\\b.nii"]),
        (["a/mask", "b/mask"], ["data/a/mask.nii", "data/b/mask.nii"]),
        (["a.nii", "b.nii"], ["a", "b"]),
        (["Jose\u0301_mask", "Ana_mask"], ["Jos\u00e9", "Ana"]),
        (["bwsrsub-1_lesion", "bwssub-2_lesion"], ["bwsrsub-1_lesion.nii.gz", "bwssub-2_lesion.nii.gz"]),
        (["bws1", "bwsr2", "bwsr12", "bws21"], ["1", "2", "12", "21"]),
        (["bwsM2001_T2", "bwsrM2002_T2", "bwsrM2003_T2"], ["2001", "2002", "2003"]),
        (["wP01", "sP02", "P03_x", "bwsrP04"], ["P01", "P02", "P03", "P04"]),
        (["P01", "P02", "wP03"], ["P01", "P02", "P03"]),
        (["sub-3pilot_lesion", "sub-3_lesion"], ["sub-3pilot", "sub-3"]),
        (["sub-3_lesion", "sub-4_lesion"], [3.0, 4.0]),
    ],
)
def test_each_file_finds_its_own_row(names, ids):
    assert join(names[::-1], ids) == (dict(zip(ids, names, strict=True)), {})


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        (["sub-1_lesion", "sub-2_lesion", "sub-3pilot_lesion"], ["sub-1", "sub-2", "sub-3"]),
        (["sub-1_lesion", "sub-2_lesion", "sub-3pilot_lesion"], ["1", "2", "3"]),
        (["p1", "p2", "c3"], ["1", "2", "3"]),
    ],
)
def test_a_longer_label_or_another_group_is_another_subject(names, ids):
    assert join(names, ids)[1] == {"no row in the table": names[2:], "no image": ids[2:]}
