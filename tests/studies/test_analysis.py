import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from pgmpy_brain import analyze_table, simulate
from pgmpy_brain.exceptions import BrainWarning, InputError
from pgmpy_brain.imaging import Atlas
from pgmpy_brain.studies import checks
from pgmpy_brain.studies.design import Design

STATES = ["mild", "moderate", "severe"]


@pytest.fixture(autouse=True)
def _few_resamples(monkeypatch):
    monkeypatch.setattr(checks, "_N_RESAMPLES", (20,))


def analyse(folder, *arguments, **options):
    result = analyze_table(*arguments, **options)
    result.save(folder)
    return result.model


def read(path):
    return pd.read_csv(path, sep="\t")


def test_maps_have_safe_distinct_names_and_untested_regions_are_nan(tmp_path):
    functions = ["../a b", "../A/B"]
    table = simulate.study("a").table.set_axis(["R1", "R2", *functions], axis=1)
    image = nib.Nifti1Image(np.arange(4, dtype=np.uint8).reshape(4, 1, 1), np.diag([10, 10, 10, 1]))
    atlas = Atlas.load(image, {1: "R1", 2: "R2", 3: "R3"})
    model = analyse(tmp_path, table, functions, atlas=atlas)
    for function, name in zip(functions, ["inclusion__a_b.nii.gz", "inclusion__A_B_2.nii.gz"], strict=True):
        expected = [0, *model.inclusion_[function], np.nan]
        np.testing.assert_allclose(nib.load(tmp_path / name).get_fdata().ravel(), expected, rtol=1e-6)


def test_the_checks_reach_the_report_and_the_tables(tmp_path):
    model = analyse(tmp_path, simulate.study("a", n_subjects=300).table, ["Fa", "Fb"])
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert model.dissociation("Fa", "Fb").conclusion in page
    assert "regions chosen for Fa and Fb improve prediction" in page
    assert "Where regions vary together" in page and "damaged together" not in page
    assert "20 bootstrap samples" in page and "not run" not in page
    pd.testing.assert_frame_equal(read(tmp_path / "cross_prediction.tsv"), model.cross_prediction())
    assert list(read(tmp_path / "stability.tsv")["blanket"]) == ["R1", "R2"]
    assert len(read(tmp_path / "dissociation_anova.tsv")) == 4


def test_a_confound_is_shown_and_costly_checks_are_named_as_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(checks, "_BUDGET_NANOSECONDS", 0)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)), columns=["A", "B", "size", "F"])
    table = table.eval("A = A + 2 * size").eval("F = F + 2 * size + B")
    analyse(tmp_path, table, "F", "size")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "before relying on this" not in page
    assert "evidence for A only without adjustment" in page
    assert "call model.stability()" in page and (tmp_path / "cross_prediction.tsv").is_file()
    assert not list(tmp_path.glob("stability*")) and len(read(tmp_path / "adjusted_and_unadjusted.tsv")) == 2


def test_age_is_not_silently_a_region_and_the_warning_stands_beside_the_finding(tmp_path):
    with pytest.warns(BrainWarning, match="Analysed as regions: 'Age'"):
        analyse(tmp_path, simulate.study("a").table.rename(columns={"Fb": "Age"}), "Fa")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.index("before relying on this") < page.index("Figure 1.") < page.index("as regions: &#39;Age")


def test_a_function_is_not_adjusted_for_its_own_column():
    table = pd.DataFrame({"insula": [0.1, 0.2, 0], "Age": [70, 81, 66]})
    with pytest.raises(InputError, match="'Aging' is made from 'Age'"):
        analyze_table(table, "Aging=Age>=78", "Age")


@pytest.fixture
def graded():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"A": rng.random(90), "B": rng.random(90), "clinic": rng.integers(0, 4, 90)})
    return table.assign(grade=pd.cut(table["A"] + rng.normal(0, 0.1, 90), 3, labels=STATES).astype(str))


def test_an_order_and_a_code_are_declared(graded):
    design = Design.of("grade", "C(clinic)", (), "grade=mild, moderate,severe", None, None, (), ())
    variables = design.variables(graded, ["grade", "C(clinic)", "Site=C(clinic)"])[0]
    assert variables["grade"].dtype == pd.CategoricalDtype(STATES, ordered=True)
    assert variables["grade"].tolist() == graded["grade"].tolist()
    assert variables["clinic"].dtype == variables["Site"].dtype == pd.CategoricalDtype(range(4))


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ("grade=mild,severe", "lacks 'moderate'"),
        ("grde=mild,severe", "Did you mean 'grade'"),
        ("grade", "gives no order"),
        (["grade=mild", "grade=severe"], "given twice"),
    ],
)
def test_a_wrong_order_is_refused(graded, order, message):
    with pytest.raises(InputError, match=message):
        analyze_table(graded, "grade", order=order)
