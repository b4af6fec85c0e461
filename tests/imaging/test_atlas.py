from unittest.mock import create_autospec

import numpy as np
import pandas as pd
import pytest
import requests
from nilearn import datasets

from pgmpy_brain.exceptions import BrainWarning, InputError
from pgmpy_brain.imaging import Atlas, bilateral_sums
from pgmpy_brain.imaging.atlas_files import WELL_KNOWN
from pgmpy_brain.imaging.images import as_image, voxels
from pgmpy_brain.imaging.labels import read_labels


def image(*values):
    return as_image(np.array(values).reshape(-1, 1, 1), np.eye(4))


def test_labels_are_rounded_and_matched_by_value():
    atlas = Atlas.load(image(np.nan, 70000.01, 2.97, 300.04), {300: "b", 70000: "c", 3: "a", 4: "absent"})
    assert list(atlas.names.items()) == [(3, "a"), (300, "b"), (70000, "c")]
    painted = atlas.paint(pd.Series({"c": 0.5, "a": np.nan}))
    np.testing.assert_equal(voxels(painted).ravel(), [0, 0.5, np.nan, 0])


def test_repeated_and_missing_names_stay_separate():
    with pytest.warns(BrainWarning, match="no name for '9'"):
        atlas = Atlas.load(image(1, 2, 3, 9), {1: "a", 2: "a", 3: "a_1"})
    assert len(set(atlas.names.values())) == 4
    assert (atlas.names[2], atlas.names[9]) == ("a_2", "9")


@pytest.mark.parametrize(
    ("values", "labels", "message"),
    [
        ((1, 1.5, 2), None, "interpolated"),
        ((0, 0), None, "0 regions"),
        ((-1, 1), None, "outside 0"),
        ((1, np.inf), None, "outside 0"),
        ((1, 2), {2001: "a"}, "name none"),
        ((1, 2), {0: "Precentral", 1: "Frontal"}, "count from 0"),
        ((1, 2), ["a", "b"], "a list does not say"),
    ],
)
def test_refusals(values, labels, message):
    with pytest.raises(InputError, match=message):
        Atlas.load(image(*values), labels)


FSL = """<atlas><header><type>{}</type></header>
<data><label index="{}">Pars A</label><label index="{}">NA</label></data></atlas>"""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("dseg.tsv", "name\tabbreviation\tindex\nPars A\tPA\t1\nNA\t\t2\n"),
        ("a.csv", '\ufeffMy atlas\r\n\r\nID;Name\r\n1;"Pars A"\r\n;\r\n2;NA\r\n'),
        ("a.csv", "1,Pars A\n2,NA\n"),
        ("lut.txt", "#No. Name R G B A\n1  Pars A  1 2 3 0\n# more\n2\tNA 4 5 6 0\n"),
        ("mricron.txt", "1 Pars A 2001\r\n2 NA 2002\r\n\r\n"),
        ("niistat.txt", "1|Pars A|long one|1\n2|NA|long two|1\n"),
        ("niistat.txt", "1|P|Pars A|1\n2|P|NA|1\n"),
        ("tabs.txt", "1\tPars A\tlong one\n2\tNA\tlong two\n"),
        ("lut.txt", "1\tPars A 1 2 3 0\n2\tNA 4 5 6 0\n"),
        ("snap.label", '  1 255 0 0 1 1 1 "Pars A"\n  2 0 9 0 1 1 1 "NA"\n'),
        ("fsl.xml", FSL.format("Label", 1, 2)),
        ("fsl.xml", FSL.format("Probabilistic", 0, 1)),
    ],
)
def test_label_tables(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert read_labels(tmp_path / name) == {1: "Pars A", 2: "NA"}


def test_numbers_that_end_only_some_names_are_kept(tmp_path):
    (tmp_path / "a.txt").write_text("1 Area 4\n2 Area 6\n3 Insula\n")
    assert read_labels(tmp_path / "a.txt") == {1: "Area 4", 2: "Area 6", 3: "Insula"}


@pytest.mark.parametrize("text", ["Insula\nPons\n", "1 Insula\n1 Pons\n", "1 Insula\nPons 2\n", ""])
def test_a_doubtful_label_table_is_named(tmp_path, text):
    (tmp_path / "bad.txt").write_text(text)
    with pytest.raises(InputError, match=r"bad\.txt"):
        read_labels(tmp_path / "bad.txt")


@pytest.mark.parametrize(
    ("path", "count", "value", "name"),
    [
        ("formats/labels/FreeSurferColorLUT.txt", 1292, 1035, "ctx-lh-insula"),
        ("formats/labels/atlas-4S156Parcels_dseg.tsv", 156, 2, "LH_Vis_2"),
        ("formats/labels/atlasreader_labels_aal.csv", 120, 2002, "Precentral_R"),
        ("formats/labels/fsl_HCP-Multi-Modal-Parcellation-1.0.xml", 361, 1180, "R_p24"),
        ("formats/labels/mricron_aal.nii.txt", 116, 2, "Precentral_R"),
        ("formats/labels/niistat_jhu.txt", 189, 2, "SFG_R"),
        ("formats/labels/synthseg_labels_table.txt", 33, 24, "CSF"),
        ("cerebra/CerebrA_LabelDetails.csv", 102, 94, "Left Cuneus"),
        ("soop/NIfTI/ArterialAtlas136.txt", 32, 10, "parietal pars of middle cerebral artery right"),
    ],
)
def test_real_label_tables(real_data, path, count, value, name):
    names = read_labels(real_data / path)
    assert (len(names), names[value]) == (count, name)


@pytest.mark.parametrize("name", WELL_KNOWN)
def test_a_well_known_name_calls_nilearn_as_its_signature_allows(fake_fetcher, name):
    lut = pd.DataFrame({"index": [0, 2001, 2002], "name": ["Background", "a", "b"]})
    maps = image(0, 2002, 2001)
    fake_fetcher(name).return_value = datasets.atlas.Atlas(maps, "", "deterministic", lut=lut)
    assert Atlas.load(name).names == {2001: "a", 2002: "b"}


def test_offline_and_misspelt_names(fake_fetcher):
    fake_fetcher("aal").side_effect = requests.ConnectionError()
    with pytest.raises(InputError, match="could not be downloaded"):
        Atlas.load("AAL")
    with pytest.raises(InputError, match="Did you mean 'destrieux'"):
        Atlas.load("destreux")


@pytest.fixture
def fake_fetcher(monkeypatch):
    def replace(name):
        fetcher = f"fetch_atlas_{WELL_KNOWN[name][0]}"
        monkeypatch.setattr(datasets, fetcher, mock := create_autospec(getattr(datasets, fetcher)))
        return mock

    return replace


@pytest.mark.parametrize(
    ("left", "right", "merged"),
    [
        ("Left-Thalamus-Proper", "Right-Thalamus-Proper", "Thalamus-Proper"),
        ("Precentral_L", "Precentral_R", "Precentral"),
        ("ctx-lh-insula", "ctx-rh-insula", "ctx-insula"),
        ("L_V1", "R_V1", "V1"),
        ("basilar left", "basilar right", "basilar"),
        ("Insula (L)", "Insula (R)", "Insula"),
        ("LeftHippocampus", "RightHippocampus", "Hippocampus"),
    ],
)
def test_sides(left, right, merged):
    with pytest.warns(BrainWarning, match="same name as 'Left only', so"):
        atlas = Atlas.load(image(4, 3, 2, 1, 0), {1: right, 2: "cleft", 3: left, 4: "Left only"}).merge_sides()
    assert atlas.names == {1: merged, 2: "cleft", 4: "Left only"}
    assert voxels(atlas.image).ravel().tolist() == [4, 1, 2, 1, 0]


def test_a_misspelt_side_is_named_and_not_guessed():
    volumes = pd.DataFrame({"anteior left": [1], "anterior right": [2], "Pons": [3]})
    with pytest.warns(BrainWarning, match="as 'anteior left', 'anterior right', so"):
        pd.testing.assert_frame_equal(bilateral_sums(volumes), volumes)


@pytest.mark.filterwarnings("error")
def test_a_sum_needs_both_sides_and_overwrites_nothing():
    sums = bilateral_sums(pd.DataFrame({"Left-A": [1, 1], "Right-A": [2, np.nan], "A": [7, 7]}))
    np.testing.assert_equal(sums.to_dict("list"), {"A (left + right)": [3, np.nan], "A": [7, 7]})
