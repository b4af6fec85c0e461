import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from pgmpy_brain import simulate
from pgmpy_brain.imaging import Atlas
from pgmpy_brain.report import Section
from pgmpy_brain.studies import checks
from pgmpy_brain.studies.analysis import analyse
from pgmpy_brain.studies.table import Study


@pytest.fixture(autouse=True)
def _few_resamples(monkeypatch):
    monkeypatch.setattr(checks, "_N_RESAMPLES", (20,))


def read(path):
    return pd.read_csv(path, sep="\t")


def test_maps_have_safe_distinct_names_and_untested_regions_are_nan(tmp_path):
    functions = ["../a b", "../A/B"]
    table = simulate.study("a").table.set_axis(["R1", "R2", *functions], axis=1)
    image = nib.Nifti1Image(np.arange(4, dtype=np.uint8).reshape(4, 1, 1), np.diag([10, 10, 10, 1]))
    atlas = Atlas.load(image, {1: "R1", 2: "R2", 3: "R3"})
    model = analyse(Study(table, functions, ["R1", "R2"], [], atlas=atlas), {}, tmp_path)
    for function, name in zip(functions, ["inclusion__a_b.nii.gz", "inclusion__A_B_2.nii.gz"], strict=True):
        expected = [0, *model.inclusion_[function], np.nan]
        np.testing.assert_allclose(nib.load(tmp_path / name).get_fdata().ravel(), expected, rtol=1e-6)


def test_the_checks_reach_the_report_and_the_tables(tmp_path):
    study = Study(simulate.study("a", n_subjects=300).table, ["Fa", "Fb"], ["R1", "R2"], [])
    model = analyse(study, {}, tmp_path)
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
    analyse(Study(table, ["F"], ["A", "B"], ["size"]), {}, tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "before relying on this" not in page
    assert "evidence for A only without adjustment" in page
    assert "model.cross_prediction(), model.stability()" in page
    assert not list(tmp_path.glob("stability*")) and len(read(tmp_path / "adjusted_and_unadjusted.tsv")) == 2


def test_a_warning_about_the_inputs_is_flagged_beside_the_finding(tmp_path):
    sections = [Section("Inputs", warnings=["A mask is mirrored."]), Section("Warnings of stroke", ["A part."])]
    analyse(Study(simulate.study("a").table, ["Fa"], ["R1", "R2"], [], sections=sections), {}, tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.index("before relying on this") < page.index("Figure 1.") < page.index("A mask is mirrored.")
    assert "<h2>Warnings of stroke" in page and "<h2>Inputs" not in page


def test_the_report_is_drawn_on_the_studys_template(tmp_path):
    image = nib.Nifti1Image(np.arange(1, 3, dtype=np.uint8).reshape(2, 1, 1), np.diag([10, 10, 10, 1]))
    nib.Nifti1Image(np.ones((9, 9, 9), np.uint8), image.affine).to_filename(template := tmp_path / "own.nii")
    atlas = Atlas.load(image, {1: "R1", 2: "R2"})
    analyse(Study(simulate.study("a").table, ["Fa"], ["R1", "R2"], [], atlas=atlas, template=template), {}, tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "on the study&#39;s template" in page and "on the MNI template" not in page
