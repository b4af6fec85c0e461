"""Each program's tables, several measures in one run, failed segmentations, and diffuse against focal loss."""

import numpy as np
import pandas as pd
import pytest

import pgmpy_brain as pb
from benchmarks import atrophy
from pgmpy_brain.exceptions import BrainWarning, InputError
from pgmpy_brain.studies import analysis
from pgmpy_brain.studies.design import Design
from pgmpy_brain.studies.prediction import read_new
from pgmpy_brain.studies.study import Preparation
from pgmpy_brain.studies.volume_columns import REPEATED, TOTAL, UNRECOGNISED
from pgmpy_brain.studies.volume_failures import FAILED
from pgmpy_brain.studies.volume_steps import prepared
from pgmpy_brain.studies.volume_totals import diffuse_totals

N = 60
IDS = pd.Index([f"sub-{number:02}" for number in range(N)], name="ID")
SCORES = pd.DataFrame({"memory": np.random.default_rng(1).normal(size=N)}, IDS)
PARCELS = [
    "cuneus",
    "entorhinal",
    "fusiform",
    "insula",
    "lingual",
    "precuneus",
    "precentral",
    "postcentral",
    "supramarginal",
]


def sizes(names, mean=3000.0, seed=0):
    names = names.split(";") if isinstance(names, str) else names
    return pd.DataFrame(mean * np.random.default_rng(seed).normal(1, 0.08, (N, len(names))), IDS, names)


@pytest.fixture
def plan(monkeypatch):
    """Give the study that is ready for the model."""
    monkeypatch.setattr(analysis, "analyse", lambda study, _: study)
    return lambda sources, **options: pb.analyze_volumes(sources, SCORES, "memory", **options)


def left_out(study):
    return {name: reason for reason, names in study.account.columns_left_out.items() for name in names}


VOLBRAIN = [
    f"{name} {ending}"
    for name in (
        "Cerebrum",
        "Hippocampus",
        "Lateral ventricle",
        "Limbic cortex",
        "Entorhinal area",
        "Middle cingulate gyrus",
    )
    for ending in (
        "volume asymmetry",
        *(f"{side} volume {unit}" for side in ("total", "right", "left") for unit in ("cm3", "%")),
    )
]
SUBFIELDS = [
    "CA1-head",
    "CA4-head",
    "Hippocampal_tail",
    "hippocampal-fissure",
    "Whole_hippocampal_head",
    "Whole_hippocampus",
]
TABLES = {
    "ENIGMA": (
        "SubjID;LLatVent;RLatVent;Lhippo;Rhippo;L_insula_surfavg;R_insula_surfavg;LThickness;RThickness;ICV;MMSE",
        {"hippo", "insula_surfavg"},
    ),
    "FIRST": ("subject;L_Hipp;R_Hipp;L_Thal;R_Thal;BrStem;ICV", {"Hipp", "Thal", "BrStem"}),
    "CAT12": (
        "names;3rd Ventricle;CSF;Right Hippocampus;Left Hippocampus;Right Cun cuneus;Left Cun cuneus;TIV",
        {"Hippocampus", "Cun cuneus"},
    ),
    "earlier CAT12": ("names;l3thVen;r3thVen;lHip;rHip;lAntCinGy;rAntCinGy;TIV", {"Hip", "AntCinGy"}),
    "volBrain": (
        ";".join(["Subject", "SNR", "Intracranial Cavity (IC) volume cm3", "Brainstem volume cm3", *VOLBRAIN]),
        {f"{name} volume cm3" for name in ("Brainstem", "Hippocampus", "Entorhinal area", "Middle cingulate gyrus")},
    ),
    "volBrain 1": (
        "Patient ID;Tissue IC cm3;Tissue GM cm3;Hipocampus Total cm3;Hippocampus Total %;Hippocampus Right cm3;"
        "Hippocampus Left cm3;Caudate Total cm3;Putamen Right %;Putamen Left %;Thalamus R %;Thalamus L %",
        {"Hippocampus cm3", "Caudate Total cm3"},
    ),
    "subfields": (
        ";".join(["Subject", "eTIV", *(f"{side}_{name}" for side in ("left", "right") for name in SUBFIELDS)]),
        {"CA1-head", "CA4-head", "Hippocampal_tail"},
    ),
}


@pytest.mark.parametrize("program", TABLES)
def test_a_programs_headers_decide_the_regions_and_the_rest_is_listed(program, plan, tmp_path):
    (first, *names), regions = TABLES[program][0].split(";"), TABLES[program][1]
    sizes(names).rename_axis(first).to_csv(tmp_path / "table.csv", sep=";" if "volBrain" in program else ",")
    study = plan(tmp_path / "table.csv")
    assert set(study.measures) == regions
    assert study.preparation.steps["correction"]["column"] in names
    assert not study.account.warnings
    assert (left_out(study) and UNRECOGNISED not in left_out(study).values()) or program == "FIRST"


def test_what_is_left_out_can_be_asked_for(plan):
    table = sizes([*VOLBRAIN, "ICV"])
    assert left_out(plan(table))["Limbic cortex volume cm3"] == TOTAL
    assert list(plan(table, regions="Limbic*").measures) == ["Limbic cortex volume cm3"]
    with pytest.warns(BrainWarning, match="a percentage"):
        study = plan(table, regions="Hippocampus volume %")
    both = table["Hippocampus left volume %"] + table["Hippocampus right volume %"]
    assert np.allclose(study.measures["Hippocampus volume %"], both)  # and not divided by the head's size again
    with pytest.warns(BrainWarning, match="'Frontal_Sup', 'Vermal' have two sides"):
        plan(sizes("Frontal_Sup_L;Frontal_Sup_R;Vermal_L;Vermal_R;Brain-Stem;ICV"))


def test_volbrains_files_of_one_subject_each(plan, tmp_path):
    table = sizes(["Brainstem volume cm3", "Brainstem volume %", "Intracranial Cavity (IC) volume cm3"])
    for subject in IDS[:5]:
        table.loc[[subject]].rename_axis("Subject").to_csv(tmp_path / f"report_{subject}.csv", sep=";")
    study = plan(sorted(tmp_path.iterdir(), reverse=True))
    assert study.measures.iloc[:, 0].to_dict() == pytest.approx((table.iloc[:5, 0] / table.iloc[:5, 2]).to_dict())


def test_cat12s_file_names_say_what_was_measured(plan, tmp_path):
    for seed, measure in enumerate(["thickness", "gyrification", "area"]):
        sizes("linsula;rinsula", 2.5, seed).rename_axis("names").to_csv(tmp_path / f"ROI_aparc_DK40_{measure}.csv")
    study = plan(sorted(tmp_path.iterdir()), icv_method="none")
    assert set(study.measures) == {"insula_area", "insula_thickness"}
    assert np.allclose(study.measures["insula_thickness"], sizes("a;b", 2.5).mean(axis=1))


def test_thicknesses_are_averaged_and_need_no_head_size(plan):
    table = sizes([f"{side}_{name}_thickness" for side in ("lh", "rh") for name in PARCELS], 2.5)
    for own in (table, table.assign(eTIV=[np.nan, *[1.5e6] * (N - 1)])):
        study = plan(own)
        assert np.allclose(study.measures["insula_thickness"], table.filter(like="insula").mean(axis=1))
        assert not study.account.warnings
    with pytest.warns(BrainWarning, match="end each name with _thickness"):
        plan(table.rename(columns=lambda name: name.removesuffix("_thickness")), icv_method="none")


def test_three_measures_of_a_structure_are_named_apart_and_freed_of_head_size(plan):
    scale = np.random.default_rng(5).uniform(0.9, 1.1, N)  # of the head's length
    plain = sizes([f"{side}_insula_{kind}" for kind in ("volume", "area", "thickness") for side in ("lh", "rh")])
    grown = plain * scale[:, None] ** np.array([3, 3, 2, 2, 0, 0])
    study = plan(grown.assign(eTIV=1.5e6 * scale**3))
    assert list(study.measures) == ["insula_volume", "insula_area", "insula_thickness"]
    assert np.allclose(study.measures, plan(plain.assign(eTIV=1.5e6)).measures)
    residual = plan(grown.assign(eTIV=1.5e6 * scale**3), icv_method="residual").measures
    assert np.allclose(residual.iloc[:, :2].corrwith(pd.Series(scale**3, IDS)), 0)
    assert np.allclose(residual["insula_thickness"], study.measures["insula_thickness"])

    partly = plan(grown.assign(eTIV=[0, *1.5e6 * scale[1:] ** 3])).measures
    assert partly.iloc[0].isna().tolist() == [True, True, False]


def write_stats(folder, files):
    folder.mkdir(parents=True)
    for name, rows in files.items():
        surface = name[:3] in ("lh.", "rh.")
        head = (
            f"# hemi {name[:2]}\n# ColHeaders StructName SurfArea GrayVol ThickAvg"
            if surface
            else "# ColHeaders StructName Volume_mm3"
        )
        icv = "# Measure IntraCranialVol, ICV, Intracranial Volume, 1000.0, mm^3"
        (folder / name).write_text("\n".join([icv, head, *rows]))


def surfaces(parcellation, volume):
    return {f"{side}.{parcellation}.stats": [f"insula 20 {volume} 2.5"] for side in ("lh", "rh")}


def test_freesurfer_of_several_versions_beside_fastsurfer(plan, tmp_path):
    for number, subject in enumerate(IDS[:6]):
        thalamus = "Thalamus" if number % 2 else "Thalamus-Proper"
        files = {"aseg.stats": [f"{side}-{thalamus} {100 + number}" for side in ("Left", "Right")]}
        files |= surfaces(["aparc.DKTatlas40", "aparc.DKTatlas", "aparc.DKTatlas.mapped"][number % 3], 50 + number)
        write_stats(tmp_path / subject / "stats", files | (surfaces("aparc", 7) if number % 3 < 2 else {}))
    study = plan(tmp_path)
    assert list(study.measures) == ["insula_volume", "Thalamus"]
    assert np.allclose(study.measures * 500, np.arange(6)[:, None] + [50, 100])
    assert left_out(study) == {"Thalamus-Proper": REPEATED}
    assert study.preparation.steps["parcellation"] == "aparc.DKTatlas"
    several = plan(tmp_path, measures=["thickness", "area"]).measures
    assert several.iloc[0].to_dict() == pytest.approx({"Thalamus": 0.2, "insula_thickness": 2.5, "insula_area": 0.4})

    new = pd.DataFrame(
        [[1, 2, 3, 4]],
        columns=["Left-Thalamus-Proper", "Right-Thalamus-Proper", "lh_insula_volume", "rh_insula_volume"],
    )
    assert prepared(new, new.assign(ICV=1000), study.preparation.steps).iloc[0].tolist() == [0.007, 0.003]
    for side in ("lh", "rh"):
        (tmp_path / f"sub-02/stats/{side}.aparc.DKTatlas.mapped.stats").unlink()
    with pytest.warns(BrainWarning, match="cortex of 'sub-02' is missing"):
        plan(tmp_path)


def test_fastsurfer_without_surfaces(tmp_path):
    write_stats(tmp_path / "a/stats", {"aseg+DKT.stats": ["Left-Amygdala 15", "ctx-lh-insula 60"]})
    assert pb.imaging.read_freesurfer(tmp_path).loc["a"].to_dict() == {
        "Left-Amygdala": 15,
        "eTIV": 1000,
        "lh_insula_volume": 60,
    }
    with pytest.raises(InputError, match="no thickness"):
        pb.imaging.read_freesurfer(tmp_path, measures="thickness")


def test_one_table_of_two_versions_has_zeros_under_the_other_spelling(plan):
    whole, is_old = sizes("Left-Thalamus;Right-Thalamus;eTIV"), np.arange(N)[:, None] < 40
    old = (whole * is_old).set_axis(["Left-Thalamus-Proper", "Right-Thalamus-Proper", "IntraCranialVol"], axis=1)
    study = plan(old.join(whole * ~is_old))
    assert np.allclose(study.measures, plan(whole).measures)
    assert not study.account.subject_notes


def test_lesion_loads_of_one_name_in_two_atlases_are_not_merged_for_a_prediction():
    loads = pd.DataFrame({"Thalamus_L": [0.0], "Left Thalamus": [0.4]}, IDS[:1])
    measures, _ = read_new(Preparation("lesions", Design([])), loads, None, Design([]), False, None, {})
    assert measures.equals(loads)


def test_zero_is_missing_but_not_in_a_z_score(plan):
    table = sizes("Left-Amygdala;Right-Amygdala;Brain-Stem;CC_Central")
    table.iloc[7, 0], table["CC_Central"] = 0, 0.0
    study = plan(table, icv_method="none")
    assert study.measures.isna().sum().to_dict() == {"Amygdala": 1, "Brain-Stem": 0}
    assert study.account.subject_notes == [("sub-07", "Left-Amygdala: exactly 0, taken as missing")]
    with pytest.warns(BrainWarning, match="exactly 0.*sub-07"):
        assert prepared(table[7:8], table[7:8], study.preparation.steps).iloc[0].isna().tolist() == [True, False]
    with pytest.raises(InputError, match="sub-07 has a negative 'Left-Amygdala'"):
        prepared(table[7:8].replace(0, -1), table[7:8], study.preparation.steps)
    scores = ((sizes("Brain-Stem") - 3000) / 240).round(1)
    assert (scores == 0).any(axis=None)
    assert plan(scores, icv_method="none").measures.equals(scores)


def test_a_subject_who_failed_everywhere_is_left_out(plan):
    table = sizes([f"{side}_{name}_volume" for side in ("lh", "rh") for name in PARCELS]).assign(eTIV=1.5e6)
    table.iloc[3, -1] = 0.8e6
    assert plan(table).account.subjects_left_out == {FAILED: ["sub-03"]}
    for options in ({"keep_outliers": True}, {"threshold": "median"}):
        study = plan(table, **options)
        assert study.measures.notna().sum().eq(N).all()
        assert study.account.subject_notes == [("sub-03", "18 measures: a likely segmentation failure, kept")]


def test_a_rare_impossible_head_size_is_a_failure_and_many_are_refused(plan):
    table = sizes("Brain-Stem").assign(eTIV=1.5e6)
    table.iloc[3, -1] = 12160
    study = plan(table)
    assert study.account.subjects_left_out == {"no value for eTIV": ["sub-03"]}
    assert study.account.subject_notes == [("sub-03", "eTIV: impossible, taken as missing")]
    table.iloc[:10, -1] = 1500
    with pytest.raises(InputError, match="Use one unit"):
        plan(table)


STRUCTURES = "Hippocampus;Amygdala;Putamen;Caudate"


def test_one_failure_does_not_break_a_finding_and_is_listed_in_private(tmp_path):
    table = sizes(STRUCTURES, seed=2)
    table["memory"] = table["Hippocampus"] / 240 + SCORES["memory"]
    table.loc[worst := table["memory"].idxmin(), "Hippocampus"] *= 4
    assert not pb.blanket_posterior(table, "memory").blanket
    result = pb.analyze_volumes(table, None, "memory", icv_method="none", n_jobs=1)
    assert result.model.markov_blankets_ == {"memory": {"Hippocampus"}}
    result.save(tmp_path)
    notes = pd.read_csv(tmp_path / "private_subjects.tsv", sep="\t", index_col=0)["note"].dropna()
    assert notes.to_dict() == {worst: "Hippocampus: a likely segmentation failure, taken as missing"}
    assert not any(worst in (tmp_path / name).read_text() for name in ("report.html", "results.json"))


def test_one_failure_does_not_make_a_finding(plan):
    table, worst = sizes(STRUCTURES), SCORES["memory"].idxmin()
    table.loc[worst, "Amygdala"] *= 0.02

    def inclusion(study):
        return pb.blanket_posterior(study.table(), "memory", scoring_method="gaussian").inclusion["Amygdala"]

    sound = inclusion(plan(sizes(STRUCTURES), icv_method="none"))
    assert inclusion(plan(table, icv_method="none", keep_outliers=True)) > sound + 0.15
    assert inclusion(plan(table, icv_method="none")) == pytest.approx(sound, abs=0.05)


@pytest.fixture(scope="module")
def abide(real_data):
    cortex, aseg = atrophy.abide(real_data)
    return cortex.join(aseg)


@pytest.mark.parametrize(
    ("score", "name"),
    [(atrophy.diffuse, "the mean thickness"), (atrophy.by_area, "the mean thickness, weighted by area")],
)
def test_overall_thinning_is_diffuse_beside_volumes_too(abide, score, name):
    found = [atrophy.found_in(atrophy.planted(abide, 1035, score, seed), seed) for seed in range(3)]
    assert all(one.overall.startswith("the mean thickness") and one.overall_probability > 0.99 for one in found)
    assert name in [one.overall for one in found]
    assert sum("the association is diffuse" in repr(one) and not one.blanket for one in found) >= 2


def test_a_focal_loss_on_top_of_overall_thinning_is_found_saved_and_predicted(abide, tmp_path):
    table = atrophy.planted(abide, 400, atrophy.both, 0)
    regions = [f"{name}_thickness" for name in PARCELS]
    table["score"] += atrophy.parcels(table, f"({'|'.join(PARCELS)})") - atrophy.parcels(table)
    result = pb.analyze_volumes(table, None, "score", atrophy.COVARIATES, regions=regions, n_jobs=1)
    assert result.model.markov_blankets_ == {"score": {"entorhinal_thickness"}}
    assert "diffuse, with a focal part" in result.summary()
    result.save(tmp_path)
    new = table.drop(columns=["score", *table.filter(like="Mean")])[:50]
    predicted = pb.load(tmp_path).predict(new)["score"]
    assert np.allclose(predicted, result.predict(new)["score"])
    assert predicted.corr(table["score"]) > 0.7


def test_a_total_stands_for_diffuse_loss_unless_one_region_makes_up_much_of_it():
    table = sizes([*(f"{name}_volume" for name in PARCELS), "Hippocampus_thickness"])
    groups = {name: [name] for name in table}
    assert diffuse_totals(table, groups, table) == {"the total volume": dict.fromkeys(table.columns[:-1], 1)}
    table["insula_volume"] *= 5
    ((name, weights),) = diffuse_totals(table, groups, table).items()
    assert name == "the mean of the standardized volumes"
    assert weights["insula_volume"] == pytest.approx(1 / 9 / table["insula_volume"].std())
