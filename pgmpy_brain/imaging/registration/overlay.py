"""A small picture of a registration, to check by eye."""

import numpy as np
from scipy import ndimage

from pgmpy_brain.imaging.images import voxels
from pgmpy_brain.imaging.registration.scan import NormalizedScan
from pgmpy_brain.imaging.registration.transform import carry

_OUTLINE, _LESION = (230, 159, 0), (86, 180, 233)
_CUTS = (0.45, 0.52, 0.52)  # as shares of the working grid: through the ventricles, and just off the midline


def overlay(scan: NormalizedScan) -> np.ndarray:
    """Give three slices of the registered scan side by side, as RGB, under the template's outline and the lesion's.

    The slices are sagittal, coronal and axial, with the subject's left on the left.
    """
    template = scan.template
    values = np.nan_to_num(voxels(carry(scan.native.image, template.working, scan.transform.native_points, True)))
    top = 1.2 * np.quantile(values[template.working_brain], 0.9) or 1
    reference = voxels(template.working)
    tissue = reference > 0.55 * np.median(reference[template.working_brain])
    lesion = voxels(carry(scan.native.lesion, template.working, scan.transform.native_points)) > 0
    cuts = [round(share * size) for share, size in zip(_CUTS, values.shape, strict=True)]
    if lesion.any():  # One slice shows the lesion, and two are the same for every subject.
        cuts[2] = int(lesion.sum(axis=(0, 1)).argmax())
    panels = []
    for axis, cut in enumerate(cuts):
        panel = np.dstack([(255 * values.take(cut, axis) / top).clip(0, 255).astype(np.uint8)] * 3)
        for mask, colour in ((tissue, _OUTLINE), (lesion, _LESION)):
            inside = mask.take(cut, axis)
            panel[inside & ~ndimage.binary_erosion(inside)] = colour
        spare = max(values.shape[1:]) - panel.shape[1]
        panels.append(np.pad(np.rot90(panel), ((spare // 2, spare - spare // 2), (0, 0), (0, 0))))
    return np.hstack(panels)
