import numpy as np

from pgmpy_brain import simulate
from pgmpy_brain.imaging import RegionStates, lesion_loads
from pgmpy_brain.imaging.images import voxels


def test_the_adapter_recovers_the_states_behind_the_masks():
    truth, atlas = simulate.study("d", 30).table.iloc[:, :48], simulate.parcellation(48)
    masks = simulate.lesion_masks(truth, atlas, seed=1)
    loads = lesion_loads(masks, atlas)
    damaged = truth.to_numpy(bool)
    assert np.allclose([loads.to_numpy()[damaged].mean(), loads.to_numpy()[~damaged].mean()], [0.7, 0.1], atol=0.005)
    assert np.array_equal(RegionStates(0.3).fit(loads).all_states(loads) == "lesioned", damaged)
    assert np.array_equal(voxels(simulate.lesion_masks(truth[:1], atlas, seed=1)[0]), voxels(masks[0]))

    without_signal = lesion_loads(simulate.lesion_masks(truth, atlas, signal=0.1), atlas)
    assert len(RegionStates(0.3).fit(without_signal).untestable_) == 48
