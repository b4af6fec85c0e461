import zipfile

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.datasets.atlas import Atlas as NilearnAtlas

from pgmpy_brain.exceptions import BrainWarning, InputError
from pgmpy_brain.imaging import Atlas, lesion_loads, measure_lesions, regional_volumes
from pgmpy_brain.imaging.images import as_image, voxels

RNG = np.random.default_rng(0)
SHAPE, AFFINE = (12, 10, 8), nib.affines.from_matvec(np.diag([2.0, 2, 2]), [-11, -9, -7])
X = np.indices(SHAPE)[0]
MASKS = RNG.random((3, *SHAPE)) < np.array([0.02, 0.4, 0.7])[:, None, None, None]
IMAGES = [as_image(mask, AFFINE) for mask in MASKS]
NAMES = ["Tract_L", "Tract_R", "Commissure"]
WEIGHTS = np.stack([X < 6, X >= 6, abs(X - 5.5) < 2], -1) * RNG.integers(0, 101, (*SHAPE, 3)) / 100
HALVES = (1 + (X >= 6)).astype(np.uint8)


def tracts(weights=WEIGHTS, first=0):
    return Atlas.load(as_image(weights, AFFINE), dict(enumerate(NAMES, first)))


def weighted(weights):
    return np.einsum("sxyz,xyzr->sr", MASKS, weights) / weights.sum(axis=(0, 1, 2))


@pytest.mark.parametrize(("full", "first"), [(1, 0), (100, 1), (255, 0)])
def test_a_probabilistic_region_is_weighted(full, first):
    atlas = tracts(WEIGHTS * full, first)
    loads = lesion_loads(IMAGES, atlas)
    assert list(loads) == NAMES
    assert np.allclose(loads, weighted(WEIGHTS))
    assert not np.allclose(loads, weighted(1.0 * (WEIGHTS > 0)))
    density = RNG.random(SHAPE)
    assert np.allclose(regional_volumes([as_image(density, AFFINE)], atlas), 8 * np.tensordot(density, WEIGHTS, 3))


def test_masks_overlap_whatever_number_marks_them():
    atlas = tracts((WEIGHTS > 0) * np.array([1, 2, 3], np.int16))
    assert np.allclose(lesion_loads(IMAGES, atlas), weighted(1.0 * (WEIGHTS > 0)))
    assert np.allclose(atlas.volumes, 8 * (WEIGHTS > 0).sum(axis=(0, 1, 2)))


def test_nilearns_probabilistic_atlas():
    source = NilearnAtlas(as_image(WEIGHTS, AFFINE), "", "probabilistic", labels=["Background", *NAMES])
    assert list(Atlas.load(source).names.values()) == NAMES


def test_an_empty_volume_shifts_no_name():
    with pytest.warns(BrainWarning, match="'Tract_R'.* are empty"):
        atlas = tracts(WEIGHTS * [1, 0, 1])
    assert np.allclose(lesion_loads(IMAGES, atlas)[["Tract_L", "Commissure"]], weighted(WEIGHTS)[:, ::2])


@pytest.mark.parametrize(
    ("weights", "first", "message"),
    [
        (WEIGHTS[..., :2], 1, "2 volumes"),
        (WEIGHTS, 2, "3 volumes"),
        (WEIGHTS - 0.5, 0, "negative"),
        (WEIGHTS[::-1], 0, "named left lie on the right"),
        (0 * WEIGHTS, 0, "0 regions"),
    ],
)
def test_refusals(weights, first, message):
    with pytest.raises(InputError, match=message):
        tracts(weights, first)


@pytest.fixture
def several(tmp_path):
    """Halves on a finer grid, and the tracts, which share one name."""
    finer = nib.affines.from_matvec(np.eye(3), [-11.5, -9.5, -7.5])
    as_image(np.kron(HALVES, np.ones((2, 2, 2), np.uint8)), finer).to_filename(tmp_path / "halves.nii")
    as_image(WEIGHTS, AFFINE).to_filename(tmp_path / "tracts.nii.gz")
    labels = [{1: "Front", 2: "Commissure"}, dict(enumerate(NAMES))]
    return Atlas.load([tmp_path / "halves.nii", tmp_path / "tracts.nii.gz"], labels)


def test_several_atlases_give_the_loads_of_each(several, tmp_path):
    for place, mask in enumerate(MASKS):
        as_image(mask, AFFINE).to_filename(tmp_path / f"{place}.nii")
    found = measure_lesions(tmp_path, several)
    assert list(found.loads) == ["Front", "halves_Commissure", "Tract_L", "Tract_R", "tracts_Commissure"]
    assert np.allclose(found.loads, weighted(np.concatenate([np.stack([X < 6, X >= 6], -1), WEIGHTS], -1)))
    assert voxels(found.overlap).sum() == 8 * MASKS.sum()


def test_tables_go_with_the_images_in_order():
    halves = as_image(HALVES, AFFINE)
    assert list(Atlas.load([tracts(), halves], [{1: "a", 2: "b"}]).names.values()) == [*NAMES, "a", "b"]
    assert list(Atlas.load([halves, halves]).names.values()) == ["atlas1_1", "atlas1_2", "atlas2_1", "atlas2_2"]
    with pytest.raises(InputError, match="2 atlases and 1 label tables"):
        Atlas.load([halves, halves], [{1: "a", 2: "b"}])


def test_sides_merge_within_and_across_files():
    expected = weighted(WEIGHTS[..., :2].sum(axis=-1, keepdims=True))[:, 0]
    assert np.allclose(lesion_loads(IMAGES, tracts().merge_sides())["Tract"], expected)
    files = [as_image(X < 2, AFFINE), as_image(X > 7, AFFINE)]
    merged = Atlas.load(files, [{1: "Lobe_L"}, {1: "Lobe_R"}]).merge_sides()
    assert np.allclose(lesion_loads(IMAGES, merged)["Lobe"], MASKS[:, (X < 2) | (X > 7)].mean(axis=1))


def test_paint_shows_the_largest_value_and_regions_beyond_the_first_grid():
    small = as_image(np.ones((2, 1, 1), np.uint8), np.eye(4))
    atlas = Atlas.load([small, as_image(np.array([0, 1, 1, 2]).reshape(4, 1, 1), np.eye(4))], [{1: "a"}, None])
    np.testing.assert_equal(voxels(atlas.paint({"a": -3, "1": 2})).ravel(), [-3, -3, 2, 0])
    np.testing.assert_equal(voxels(atlas.paint({"a": np.nan, "1": 2}, fill=9)).ravel(), [np.nan, 2, 2, 9])
    assert np.array_equal(voxels(tracts().paint({"Commissure": 1})), WEIGHTS[..., 2] >= 0.5)


def test_voxels_are_described_by_their_regions():
    found = tracts().regions_in(as_image(X < 5, AFFINE))
    overlap = WEIGHTS[:5].sum(axis=(0, 1, 2))[::2]
    assert list(found.index) == ["Tract_L", "Commissure"]
    expected = [8 * overlap, overlap / (X < 5).sum(), overlap / WEIGHTS.sum(axis=(0, 1, 2))[::2]]
    assert np.allclose(found.T, expected)
    assert tracts().regions_in(as_image(X < 0, AFFINE)).empty


def test_a_saved_atlas_measures_the_same_and_holds_no_path(several, tmp_path):
    for atlas in (several, several.merge_sides(), Atlas.load(tmp_path / "halves.nii")):
        atlas.save(path := tmp_path / "atlas.npz")
        again = Atlas.open(path)
        assert again.names == atlas.names
        pd.testing.assert_frame_equal(lesion_loads(IMAGES, again), lesion_loads(IMAGES, atlas))
        with zipfile.ZipFile(path) as archive:
            assert not any(
                tmp_path.name.encode() in archive.read(name).replace(b"\0", b"") for name in archive.namelist()
            )
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match=r"atlas\.npz is missing, damaged"):
        Atlas.open(path)


def test_real_tracts(real_data):
    path = real_data / "tracts/HCP842_tractography.nii.gz"
    mask = nib.load(real_data / "soop/NIfTI/bwsrsub-1_lesion.nii.gz")
    loads = lesion_loads([mask], Atlas.load(path, real_data / "tracts/HCP842_tractography.txt")).iloc[0]
    lesioned = mask.get_fdata()[:, ::-1]  # The atlas stores its y axis the other way.
    expected = [lesioned[nib.load(path).dataobj[..., volume] > 0].mean() for volume in (4, 5)]
    assert len(loads) == 80
    assert max(expected) > 0
    assert np.allclose(loads[["Cortico_Spinal_Tract_L", "Cortico_Spinal_Tract_R"]], expected)
