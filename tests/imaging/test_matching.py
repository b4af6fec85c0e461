import pandas as pd
import pytest

from pgmpy_brain import InputError
from pgmpy_brain.imaging.matching import as_table, matched

FILES = ["masks/sub-1.nii", "masks/sub-10.nii", "masks/sub-2.nii"]


def scores(values, files=FILES):
    return matched(files, as_table(values, "score"))[1]["score"].to_dict()


def test_a_list_and_a_series_without_ids_go_by_position():
    assert scores([7, 8, 9]) == scores(pd.Series([7, 8, 9])) == {"sub-1": 7, "sub-10": 8, "sub-2": 9}


@pytest.mark.parametrize("name", [None, "ID"])
def test_integer_ids_are_joined_by_id(name):
    assert scores(pd.Series([7, 8, 9], pd.Index([1, 2, 10], name=name))) == {"sub-1": 7, "sub-10": 9, "sub-2": 8}


@pytest.mark.parametrize("index", [[1, 2, 3], [2, 0, 1], [101, 102, 103]])
def test_numbers_that_may_be_left_from_slicing_are_refused(index):
    with pytest.raises(InputError, match="subject IDs or row numbers"):
        scores(pd.Series([7, 8, 9], index))


def test_ids_from_zero_are_not_taken_for_positions():
    files = ["sub-2.nii", "sub-0.nii", "sub-1.nii"]
    with pytest.raises(InputError, match="subject IDs or row numbers"):
        scores(pd.Series([7, 8, 9]), files)
    assert scores([7, 8, 9], files) == {"sub-2": 7, "sub-0": 8, "sub-1": 9}
