import pytest

from pgmpy_brain import InputError
from pgmpy_brain.exceptions import BrainWarning
from pgmpy_brain.studies.table import Design, table_study


@pytest.fixture
def file(tmp_path):
    (tmp_path / "study.csv").write_text("ID,insula,Age,score\n004,0.1,70,3\n4,0.2,81,5\n010,0,66,9\n")
    return tmp_path / "study.csv"


def test_a_subject_is_left_out_by_id(file):
    study = table_study(file, Design(["score"], ["Age"], where=["ID!=004"]))
    assert (list(study.table.index), study.regions) == (["4", "010"], ["insula"])


def test_age_is_not_silently_a_region(file):
    with pytest.warns(BrainWarning, match="Analysed as regions: 'Age'"):
        study = table_study(file, Design(["score"]))
    assert "'Age'" in study.record()["warnings"][0]


def test_a_function_is_not_adjusted_for_its_own_column(file):
    with pytest.raises(InputError, match="'Aging' is made from 'Age'"):
        table_study(file, Design(["Aging=Age>=78"], ["Age"]))
