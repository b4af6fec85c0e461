import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pgmpy_brain.exceptions import BrainWarning, InputError
from pgmpy_brain.imaging import Atlas, correct_for_icv, read_freesurfer, regional_volumes
from pgmpy_brain.imaging.images import as_image

RNG = np.random.default_rng(0)
AFFINE = np.diag([-1.5, 1.5, 2, 1])
LABELS = RNG.choice([0, 2, 5, 6, 9], (8, 9, 10))
ATLAS = Atlas.load(as_image(LABELS, AFFINE))
ASEG = """# subjectname s
# Measure EstimatedTotalIntraCranialVol, eTIV, Estimated Total Intracranial Volume, 1500000.5, mm^3
# NRows 2
# ColHeaders Index SegId NVoxels Volume_mm3 StructName
1 17 4400 4280.5 Left-Hippocampus
2 53 4200 4231.5 Right-Hippocampus
"""


def test_density_maps():
    density = RNG.random(LABELS.shape)
    expected = [4.5 * density[value == LABELS].sum() for value in ATLAS.names]
    image = as_image(density, AFFINE)
    assert np.allclose(regional_volumes([image, image.slicer[::-1]], ATLAS), expected)


def test_nan_is_not_lost_tissue():
    density = np.where((RNG.random(LABELS.shape) < 0.3) | (LABELS == 9), np.nan, 0.5)
    expected = [2.25 * (value == LABELS).sum() for value in (2, 5, 6)]
    np.testing.assert_allclose(regional_volumes([as_image(density, AFFINE)], ATLAS).iloc[0], [*expected, np.nan])


def test_label_images_in_their_own_spaces():
    other = as_image(np.where(LABELS == 2, 0, LABELS), np.eye(4))
    volumes = regional_volumes([other, ATLAS.image], labels={9: "d", 2: "a", 5: "b", 6: "c"})
    counts = np.bincount(LABELS.ravel())[[2, 5, 6, 9]]
    assert list(volumes) == list("abcd")
    assert np.array_equal(volumes, [counts * [0, 1, 1, 1], 4.5 * counts])
    with pytest.warns(BrainWarning, match="looks like a label image"):
        regional_volumes([ATLAS.image], ATLAS)


def test_corrections_join_by_subject():
    icv = pd.Series(RNG.normal(1.5e6, 1e5, 30))
    volumes = pd.DataFrame({"a": icv / 400 + RNG.normal(0, 100, 30)})
    assert np.allclose(correct_for_icv(volumes, icv[::-1])["a"], volumes["a"] / icv)
    slope = stats.linregress(icv, volumes["a"]).slope
    assert np.allclose(correct_for_icv(volumes, icv[::-1], "residual")["a"], volumes["a"] - slope * (icv - icv.mean()))
    for wrong in (0, -999, 1500):
        with pytest.raises(InputError, match="intracranial volume of '3'"):
            correct_for_icv(volumes, icv.mask(icv.index == 3, wrong))


def test_a_subjects_directory(tmp_path):
    for subject in ("010", "004", "fsaverage"):
        (tmp_path / subject / "stats").mkdir(parents=True)
        (tmp_path / subject / "stats/aseg.stats").write_text(ASEG)
    (tmp_path / "004/stats/lh.aparc.stats").write_text(
        "# hemi lh\n# ColHeaders StructName NumVert GrayVol\ninsula 9 7000\n"
    )
    with pytest.warns(BrainWarning, match="cortex of '010' is missing"):
        table = read_freesurfer(tmp_path)
    assert list(table.index) == ["004", "010"]
    assert table.loc["004"].tolist() == [4280.5, 4231.5, 1500000.5, 7000]
    assert np.isnan(table.loc["010", "lh_insula_volume"])
    (tmp_path / "010/stats/aseg.stats").write_text(ASEG[: ASEG.index("2 53")])
    with pytest.raises(InputError, match=r"010.*cut short"):
        read_freesurfer(tmp_path)


@pytest.mark.parametrize(
    ("path", "shape", "subject", "column", "value"),
    [
        ("freesurfer", (1, 114), "sub-0001", "Left-Hippocampus", 4280.4),
        ("freesurfer/sub-0001/stats/aseg.stats", (1, 46), "sub-0001", "eTIV", 1560838.764254),
        ("freesurfer/sub-0001/stats/lh.aparc.stats", (1, 35), "sub-0001", "lh_bankssts_volume", 3811),
        ("freesurfer/sub-0001/stats/lh.aparc.a2009s.stats", (1, 75), "sub-0001", "eTIV", 1560838.764254),
        ("freesurfer/sub-0001/stats/lh.aparc.DKTatlas.stats", (1, 32), "sub-0001", "eTIV", 1560838.764254),
        ("freesurfer/sub-0001/stats/wmparc.stats", (1, 71), "sub-0001", "wm-rh-bankssts", 2687.2),
        ("stats2table/subject.aseg.volume.stats", (40, 51), "004", "Left-Cerebral-Cortex", 250309),
        ("stats2table/subject.lh.aparc.volume.stats", (40, 35), "008", "rh_cuneus_volume", 2751),
        ("stats2table/subject.lh.aparc.thickness.stats", (40, 35), "004", "rh_cuneus_thickness", 1.91),
        ("stats2table/aomic_aparc_thickness_lh.tsv", (226, 37), "sub-0001", "lh_bankssts_thickness", 2.451),
    ],
)
def test_real_freesurfer_files(real_data, path, shape, subject, column, value):
    table = read_freesurfer(real_data / "formats" / path)
    assert (table.shape, table.loc[subject, column]) == (shape, value)


def test_freesurfer_files_as_an_editor_saves_them(tmp_path):
    (tmp_path / "aseg.STATS").write_text("# ColHeaders StructName Volume_mm3\nLeft-Amygdala 1500\n", "utf-8-sig")
    assert read_freesurfer(tmp_path / "aseg.STATS")["Left-Amygdala"].tolist() == [1500]
    (tmp_path / "moved.tsv").write_text("Left-Amygdala\tMeasure:volume\n1500\t004\n")
    assert read_freesurfer(tmp_path / "moved.tsv")["Left-Amygdala"].to_dict() == {"004": 1500}
    (tmp_path / "moved.tsv").write_text("Left-Amygdala\twho\n1500\t004\n")
    with pytest.raises(InputError, match="subject IDs first"):
        read_freesurfer(tmp_path / "moved.tsv")


def test_head_sizes_without_ids_are_refused():
    with pytest.raises(InputError, match="Index both by ID"):
        correct_for_icv(pd.DataFrame({"pons": [1.0, 2.0]}), np.array([1.5e6, 1.4e6]))
