import numpy as np
import pytest

from pgmpy_brain.exceptions import InputError
from pgmpy_brain.simulate.maps import activation_maps


def test_noise_has_unit_variance_and_the_stated_smoothness():
    study = activation_maps(resolution=4)
    inside = study.mask.get_fdata() > 0
    volumes = np.array([image.get_fdata() for image in study.maps.values()])
    assert volumes[:, inside].var() == pytest.approx(1, abs=0.05) and not volumes[:, ~inside].any()
    for axis in range(3):
        pairs = (volumes * np.roll(volumes, 3, axis + 1))[:, inside & np.roll(inside, 3, axis)]
        assert pairs.mean() == pytest.approx(2 ** (-2 * (12 / 15) ** 2), abs=0.04)


def test_the_effect_is_a_sphere_inside_the_brain_of_the_patients():
    null, planted = (activation_maps(1, 1, effect, resolution=4, seed=3) for effect in (0, 2))
    control, patient = (planted.maps[name].get_fdata() - null.maps[name].get_fdata() for name in null.maps)
    np.testing.assert_allclose(patient, 2 * planted.sphere.get_fdata(), atol=1e-6)
    assert not control.any()
    assert 4**3 * planted.sphere.get_fdata().sum() == pytest.approx(4 / 3 * np.pi * 20**3, rel=0.05)
    with pytest.raises(InputError, match="radius"):
        activation_maps(radius=100, resolution=4)
