import gzip

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.affines import apply_affine, from_matvec
from nibabel.streamlines import Tractogram
from scipy.spatial.transform import Rotation

from pgmpy_brain import InputError, simulate
from pgmpy_brain.exceptions import BrainWarning
from pgmpy_brain.imaging import Tracts, disconnection
from pgmpy_brain.imaging.images import as_image

HEAD = from_matvec(np.diag([-4.0, 4, 4]), [78, -110, -60])
TRK = {"voxel_to_rasmm": HEAD, "voxel_sizes": (4, 4, 4), "dimensions": (40, 48, 36), "voxel_order": "LAS"}
BUNDLES = simulate.bundles(30)


def write(path, streamlines, header=None):
    nib.streamlines.save(Tractogram(streamlines, affine_to_rasmm=np.eye(4)), path, header=header)
    return path


@pytest.fixture
def mask():
    return as_image(np.random.default_rng(0).random((40, 48, 36)) < 0.02, HEAD)


def is_cut(line, mask):
    """Test every segment against every lesioned voxel's box."""
    points, voxels = apply_affine(np.linalg.inv(mask.affine), line), np.argwhere(mask.dataobj)[:, None]
    first, second = ((voxels + side - points[:-1]) / np.diff(points, axis=0) for side in (-0.5, 0.5))
    enters, leaves = np.minimum(first, second).max(axis=2).clip(0), np.maximum(first, second).min(axis=2).clip(max=1)
    return (enters < leaves).any()


@pytest.mark.parametrize("seed", range(6))
def test_streamlines_are_cut_as_by_brute_force_on_any_grid(seed):
    rng = np.random.default_rng(seed)
    turn = Rotation.random(rng=rng).as_matrix() if seed % 2 else np.eye(3)[rng.permutation(3)]
    matrix = turn * rng.uniform(1, 9, 3) * rng.choice([-1, 1], 3)
    mask = as_image(rng.random((16, 14, 12)) < 0.06, from_matvec(matrix, -matrix @ [8, 7, 6]))
    steps = [rng.normal(0, rng.choice([1, 25]), (rng.integers(2, 12), 3)) for _ in range(300)]
    lines = [np.round(64 * (rng.normal(0, 15, 3) + own.cumsum(axis=0))) / 64 for own in steps]
    with np.errstate(divide="ignore"), pytest.warns(BrainWarning, match="mostly outside"):
        expected = [is_cut(line, mask) for line in lines]
        found = disconnection([mask], {number: [line] for number, line in enumerate(lines)} | {"all": lines})
    assert 0.05 < np.mean(expected) < 0.95 and found.iloc[0].tolist() == [*expected, np.mean(expected)]


def test_a_thin_lesion_between_two_points_cuts_and_a_touched_corner_does_not():
    sheet, corner = np.zeros((2, 9, 9, 9), np.uint8)
    sheet[:, :, 4], corner[4, 5, 2] = 1, 1
    lines = {"across": [[[1, 1, 0], [1, 1, 8]]], "diagonal": [[[0, 0, 2], [8, 8, 2]]], "dot": [[[4, 5, 2]]]}
    found = disconnection([as_image(sheet, np.eye(4)), as_image(corner, np.eye(4))], lines)
    assert found.to_numpy().tolist() == [[1, 0, 0], [0, 0, 1]]


def test_every_format_and_a_saved_copy_give_the_same_shares(mask, tmp_path):
    first, second, third, fourth = BUNDLES
    (tmp_path / "more").mkdir()
    write(tmp_path / f"{first}.tck", BUNDLES[first])
    write(tmp_path / f"{second}.tck", BUNDLES[second])
    write(tmp_path / f"{third}.trk", BUNDLES[third], TRK)
    plain = write(tmp_path / "plain.trk", BUNDLES[fourth], TRK)
    (tmp_path / f"more/{fourth}.trk.gz").write_bytes(gzip.compress(plain.read_bytes()))
    plain.unlink()
    Tracts.load(tmp_path).save(tmp_path / "saved.npz")
    expected = disconnection([mask, mask], BUNDLES)
    assert expected.to_numpy().std() > 0
    for tracts in (tmp_path, Tracts.open(tmp_path / "saved.npz")):
        pd.testing.assert_frame_equal(disconnection([mask, mask.slicer[::-1]], tracts, 2), expected)


@pytest.mark.parametrize("suffix", ["tck", "trk"])
@pytest.mark.parametrize("lost", [10**6, 3, 12, 292, 5000])  # 292 bytes are a whole streamline of a .trk file.
def test_a_file_that_is_cut_short_is_named(tmp_path, suffix, lost):
    path = write(tmp_path / f"arcuate.{suffix}", BUNDLES["arcuate"], TRK if suffix == "trk" else None)
    path.write_bytes(path.read_bytes()[:-lost])
    with pytest.raises(InputError, match=rf"arcuate\.{suffix} is .*cut short"):
        Tracts.load(tmp_path)


def test_other_faults_of_files_are_named(tmp_path):
    with pytest.raises(InputError, match="no tractograms"):
        Tracts.load(tmp_path)
    for name, header in (("none.tck", None), ("none.trk", TRK)):
        with pytest.raises(InputError, match=f"{name} is empty"):
            Tracts.load(write(tmp_path / name, [], header))
    with pytest.raises(InputError, match="name the same bundle"):
        Tracts.load(tmp_path)
    content = bytearray(write(path := tmp_path / "old.trk", BUNDLES["arcuate"], TRK).read_bytes())
    content[440:504] = bytes(64)
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"old\.trk has no affine"):
        Tracts.load(path)
    with pytest.raises(InputError, match="holds no saved tracts"):
        Tracts.open(path)


@pytest.mark.parametrize("shift", [(90, 126, 72), (0, 0, 900)])
def test_a_tractogram_in_another_space_is_named(mask, tmp_path, shift):
    write(tmp_path / "sound.tck", BUNDLES["arcuate"])
    astray = write(tmp_path / "astray.tck", [line + shift for line in BUNDLES["arcuate"]])
    for masks, tracts in (([mask], tmp_path), ([mask.slicer[20:, :25]], astray)):
        with pytest.raises(InputError, match=r"astray\.tck.* space"):
            disconnection(masks, tracts)


def test_real_bundles_give_the_reference_values(real_data):
    expected = pd.read_csv(real_data / "tracts/soop_disconnection.tsv.gz", sep="\t", index_col=0).iloc[::50]
    masks = {name: real_data / f"soop/NIfTI/bwsr{name}_lesion.nii.gz" for name in expected.index}
    differences = (disconnection(masks, real_data / "tracts/hcp1065") - expected).abs().to_numpy()
    assert differences.mean() < 0.001 and differences.max() < 0.1
