import tracemalloc
import warnings

import joblib
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pgmpy_brain.exceptions import BrainWarning, InputError
from pgmpy_brain.imaging import Atlas, lesion_loads, measure_lesions
from pgmpy_brain.imaging.images import as_image, voxels

RNG = np.random.default_rng(0)
AFFINE = nib.affines.from_matvec(np.diag([2.0, 2, 2]), [-11, -13, -9])
LABELS = RNG.choice([0, 3, 7, 300], (12, 14, 10)).astype(np.int16)
ATLAS = Atlas.load(as_image(LABELS, AFFINE), {3: "c", 7: "a", 300: "b"})
MASKS = RNG.random((4, *LABELS.shape)) < np.array([0.1, 0.3, 0.5, 0.7])[:, None, None, None]
EXPECTED = np.array([[mask[value == LABELS].mean() for value in (3, 7, 300)] for mask in MASKS])
IMAGES = [as_image(mask, AFFINE) for mask in MASKS]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_loads_volumes_and_overlap_follow_their_definitions(n_jobs):
    found = measure_lesions(dict(zip("zyxw", IMAGES, strict=True)), ATLAS, n_jobs)
    pd.testing.assert_frame_equal(
        found.loads, pd.DataFrame(EXPECTED, pd.Index(list("zyxw"), name="subject"), list("cab"))
    )
    assert found.volumes.tolist() == (8 * MASKS.sum(axis=(1, 2, 3))).tolist()
    assert np.array_equal(voxels(found.overlap), MASKS.sum(axis=0))


def test_worker_processes_give_the_same(tmp_path):
    for place, image in enumerate(IMAGES):
        image.to_filename(tmp_path / f"{place}.nii")
    with joblib.parallel_config("loky"):
        found = measure_lesions(tmp_path, ATLAS, 2)
    assert np.array_equal(found.loads, EXPECTED)
    assert np.array_equal(voxels(found.overlap), MASKS.sum(axis=0))


@given(st.permutations(range(3)), st.lists(st.sampled_from([1, -1]), min_size=3, max_size=3), st.sampled_from([0, 1]))
def test_storage_order_and_rounding_change_nothing(axes, flips, shift):
    # With a shift, every voxel of the mask lies halfway between those of the atlas.
    image = as_image(MASKS[1], AFFINE + nib.affines.from_matvec(np.zeros((3, 3)), [shift] * 3) - np.diag([0, 0, 0, 1]))
    turned = image.as_reoriented(np.column_stack([axes, flips]))
    rounded = turned.affine.copy()
    rounded[:3] += 1e-5 * np.array(flips)[:, None]
    with warnings.catch_warnings(action="ignore", category=BrainWarning):
        found = measure_lesions([image, as_image(voxels(turned), rounded)], ATLAS, 1)
    assert found.loads.iloc[0].equals(found.loads.iloc[1])
    assert shift or np.array_equal(voxels(found.overlap), 2 * MASKS[1])


def test_ignoring_the_affine_would_be_noticed():
    assert not np.allclose(lesion_loads([as_image(MASKS[1][::-1], AFFINE)], ATLAS), EXPECTED[1])


def test_codings_may_be_mixed():
    coded = [MASKS[0], MASKS[1].astype(np.uint8) * 255, np.where(MASKS[2], 1, np.nan), np.where(MASKS[3], 0.97, 0.02)]
    assert np.array_equal(lesion_loads([as_image(values, AFFINE) for values in coded], ATLAS), EXPECTED)


def test_one_4d_file(tmp_path):
    as_image(np.moveaxis(MASKS, 0, -1), AFFINE).to_filename(tmp_path / "all.nii.gz")
    assert np.array_equal(lesion_loads(tmp_path / "all.nii.gz", ATLAS, 2), EXPECTED)
    with pytest.raises(InputError, match="holds 4 volumes"):
        lesion_loads([tmp_path / "all.nii.gz"], ATLAS)


def test_finer_and_padded_grids():
    finer = as_image(
        np.kron(MASKS[0], np.ones((2, 2, 2), bool)), nib.affines.from_matvec(np.eye(3), [-11.5, -13.5, -9.5])
    )
    padded = [
        as_image(np.pad(MASKS[0], width), AFFINE @ nib.affines.from_matvec(np.eye(3), [-width] * 3))
        for width in range(6)
    ]
    found = measure_lesions([finer, *padded], ATLAS)
    assert np.allclose(found.loads, EXPECTED[0])
    assert found.volumes.nunique() == 1
    assert np.array_equal(voxels(found.overlap), 7 * MASKS[0])


def test_a_cropped_mask_is_divided_by_the_whole_region():
    kept = MASKS[2].copy()
    kept[:4] = False
    with pytest.warns(BrainWarning, match="outside the images' field of view"):
        loads = lesion_loads([IMAGES[2].slicer[4:]], ATLAS)
    assert np.allclose(loads, [kept[value == LABELS].mean() for value in (3, 7, 300)])


def test_a_region_that_vanishes_shifts_no_name():
    labels = np.full((8, 8, 8), 3)
    labels[:4], labels[1, 1, 1] = 1, 2
    mask = np.zeros((4, 4, 4), bool)
    mask[2:] = True
    with pytest.warns(BrainWarning, match="vanish.*'2'"):
        loads = lesion_loads([as_image(mask, np.diag([2, 2, 2, 1]))], as_image(labels, np.eye(4)))
    np.testing.assert_equal(loads.iloc[0].to_dict(), {"1": 0, "2": np.nan, "3": 1})


@pytest.mark.parametrize("affine", [np.diag([2.0, 2, 2, 1]), np.diag([0.002, 0.002, 0.002, 1])])
def test_a_mask_in_another_space_is_named(tmp_path, affine):
    as_image(MASKS[0], affine).to_filename(tmp_path / "native.nii")
    with pytest.raises(InputError, match=r"native\.nii covers only"):
        lesion_loads([IMAGES[0], tmp_path / "native.nii"], ATLAS, 2)


@pytest.mark.parametrize(("mask", "message"), [(LABELS < 0, "are empty"), (LABELS == 0, "outside the atlas")])
def test_doubtful_masks_are_named(mask, message):
    with pytest.warns(BrainWarning, match=f"1 of 2 masks .*{message}.*odd"):
        lesion_loads({"usual": IMAGES[0], "odd": as_image(mask, AFFINE)}, ATLAS)


def test_memory_does_not_grow_with_the_cohort(tmp_path):
    everywhere = as_image(np.ones((64, 64, 64), np.uint8), AFFINE)
    everywhere.to_filename(tmp_path / "mask.nii.gz")
    atlas, peaks = Atlas.load(everywhere), []
    for count in (4, 40):
        tracemalloc.start()
        measure_lesions(dict.fromkeys(range(count), tmp_path / "mask.nii.gz"), atlas, 1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.filterwarnings("ignore::pgmpy_brain.exceptions.BrainWarning")
def test_soop_loads_equal_the_authors(real_data):
    folder = real_data / "soop"
    found = measure_lesions(folder / "NIfTI", Atlas.load(folder / "NIfTI/ArterialAtlas136.nii.gz"))
    theirs = pd.read_csv(folder / "Scripts/artery.tsv", sep="\t", index_col=0).rename("bwsr{}_lesion".format)
    assert len(found.loads) == 1449
    assert (
        np.abs(found.loads.iloc[:, :31].to_numpy() - theirs.loc[found.loads.index].iloc[:, 1:].to_numpy()).max() < 1e-6
    )
    assert np.array_equal(found.volumes, theirs.loc[found.loads.index, "lesion_volume"])


def test_an_inverted_mask_is_pointed_out():
    labels, lesion = np.zeros((2, 8, 8, 8), np.uint8)
    labels[1:7, 1:7, 1:7], lesion[2:4, 2:4, 2:4] = 1, 1
    masks = {"a": as_image(lesion, np.eye(4)), "b": as_image(1 - lesion, np.eye(4))}
    with pytest.warns(BrainWarning, match="1 of 2 masks mark nearly the whole image.*'b'"):
        lesion_loads(masks, as_image(labels, np.eye(4)))
