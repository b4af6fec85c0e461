"""Models that were saved in an earlier format."""

from typing import Any

import numpy as np

_NEW_IN_2 = {
    "n_filled": 0,
    "codes": (),
    "p_corrected": None,
    "p_corrected_is_bound": False,
    "overall": None,
    "overall_probability": None,
    "size_unknown": False,
}


def posterior_from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Add what format 1 did not record. Nothing that it did record changes."""
    # It shuffled in batches of 20, so 1 / (a multiple of 20, plus 1) means that no shuffle did as well as the data.
    p = fields["p_value"]
    is_bound = bool(p < 1e-3 or (p < 1 and np.isclose((1 / p - 0.5) % 20, 0.5)))
    effects = fields["effects"].assign(reason="", detectable_effect=np.nan, detectable_per_sd=np.nan)
    error = 0.0 if fields["exact"] else np.nan
    return fields | _NEW_IN_2 | {"effects": effects, "p_is_bound": is_bound, "standard_error": error}
