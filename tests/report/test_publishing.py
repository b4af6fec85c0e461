import re

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from PIL import Image
from scipy.stats import mannwhitneyu

import pgmpy_brain as pb
from pgmpy_brain.imaging import Atlas
from pgmpy_brain.report.sample import sample_table


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    rng, out = np.random.default_rng(0), tmp_path_factory.mktemp("study")
    table = pd.DataFrame(rng.random((200, 3)) * (rng.random((200, 3)) < 0.6) / 2, columns=["Insula", "Putamen", "Pons"])
    table["Putamen"] = (table["Putamen"] + table["Insula"]) / 2
    table = table.assign(sex=rng.choice([*"FM"], 200), group=np.arange(200) // 190)
    table["naming"] = 50 - 40 * table["Insula"] - 40 * table["Putamen"] + rng.normal(0, 2, 200)
    table.loc[table.index[:30], ["naming", "sex"]] = np.nan, "M"
    labels = np.zeros((31, 9, 9), np.uint8)
    labels[2:5, 2:5, 2:5], labels[7:10, 4:7, 4:7], labels[21:24, 4:7, 4:7], labels[14:17, 0:3, 0:3] = 1, 2, 2, 3
    image = nib.Nifti1Image(labels, nib.affines.from_matvec(4 * np.eye(3), [-60, 0, 0]))
    image.to_filename(out / "my_atlas.nii")
    names = {1: "Insula", 2: "Putamen", 3: "Pons"}
    result = pb.analyze_table(table, "naming", "sex", where="group==0", atlas=out / "my_atlas.nii", labels=names)
    result.save(out, slices=[12, 20])
    return table[30:190], out, (out / "report.html").read_text(encoding="utf-8"), Atlas.load(image, names)


def test_the_findings_have_counts_places_and_effects_over_the_observed_range(study):
    table, out, page, atlas = study
    found = pd.read_csv(out / "findings.tsv", sep="\t", index_col="region")
    assert found.loc["Insula", [*"xyz"]].tolist() == [-48, 12, 12] and "-28, 20, 20; 28, 20, 20" in page
    assert np.array_equal(atlas.centres("Pons"), [[0, 4, 4]])
    assert found.at["Insula", "n_damaged"] == (table["Insula"] > 0).sum()
    for column, regions in [("alone", ["Insula"]), ("effect", ["Insula", "Putamen"])]:
        x = sm.add_constant(table[regions].assign(male=1.0 * (table["sex"] == "M")))
        interval = sm.OLS(table["naming"], x).fit(cov_type="HC3", use_t=True).conf_int().loc["Insula"]
        expected = (interval * table["Insula"].max()).tolist()
        assert found.loc["Insula", [f"{column}_low", f"{column}_high"]].tolist() == pytest.approx(expected, rel=1e-4)


def test_every_figure_is_saved_for_print_and_charts_as_vectors(study):
    _, out, page, _ = study
    kinds = re.findall(r'src="data:image/(png|svg)', page)
    assert kinds[:3] == ["png", "png", "svg"] and len(list(out.glob("figure_*.png"))) == len(kinds)
    for number, kind in enumerate(kinds, 1):
        with Image.open(out / f"figure_{number}.png") as image:
            assert image.info["dpi"] == pytest.approx((300, 300), abs=0.1)
        assert (out / f"figure_{number}.svg").exists() == (kind == "svg")


def test_those_left_out_are_compared_but_not_those_outside_the_conditions(study):
    assert "30 subjects in the table met the study" in study[2] and "differ from those analysed in sex" in study[2]


def test_the_methods_name_the_atlas_and_list_just_what_they_cite(study):
    methods, sources = study[2].split('id="methods"')[1].split("<ul")
    assert "my_atlas.nii" in methods and "ICBM152" in methods and "sex in every model" in methods
    cited = re.findall(r"\((\w+)[^()]* (\d{4})\)", methods)
    assert ("Hoff", "2007") in cited and ".tsv" not in methods
    assert set(cited) == set(re.findall(r"<li>(\w+)[^(]*\((\d{4})\)", sources))


def test_a_sample_is_described_unless_a_group_is_too_small_to_hide_in():
    ages = pd.DataFrame({"age": np.arange(40.0, 81)})
    row = sample_table(ages[10:], ages[:10]).iloc[1]
    assert (row.analysed, row.p_value) == ("65 (57.5 to 72.5); n = 31", mannwhitneyu(ages[10:], ages[:10]).pvalue[0])
    assert "40" not in sample_table(ages[1:], ages[:1])["left_out"].to_string()
