"""The parameters that the ``analyze_`` functions share, described once and put into each docstring."""

from collections.abc import Callable
from typing import Any

_SHARED = {
    "variables": """\
functions : str or list
    The behaviours: a column, ``"Name=column"``, or ``"Name=column>=value"`` for a yes/no function.
covariates : str or list, optional
    What to adjust for, written as functions are. ``"C(clinic)"`` takes a column's values as categories.
where : str or list, optional
    Conditions that subjects must meet, such as ``"Age>=60"``.
order : dict or list, optional
    The states of text columns from lowest to highest: ``{"grade": ["mild", "severe"]}`` or ``"grade=mild,severe"``.
id_column : str, optional
    The column of subject IDs, if it has an unusual name. A DataFrame may have them as its index.
sheet : str, optional
    The sheet to read from a workbook.
missing, not_missing : list, optional
    Codes that stand for a missing value, such as -9999; and values that only look like such a code.""",
    "regions": """\
regions : str or list, optional
    The regions to analyse, by name or by a pattern with ``*``.
overall : str, optional
    A column of overall damage, which competes with the regions and is never reported as one.""",
    "atlas": """\
atlas : Atlas, path, str or list
    One atlas or several: label images in the images' space, or well-known names such as "aal".
labels : path, dict or list, optional
    The table that names each atlas's values.""",
    "images": """\
in_order : bool, default False
    Take the images in the order of the table's rows, and ignore IDs.""",
    "registration": """\
template : path or image, optional
    The skull-stripped T1 that scans are registered to; by default MNI152 2009.
cache : path, optional
    A folder for registered scans, from which a later run resumes. By default they are not kept.""",
    "threshold": """\
threshold : float, str or list, optional
    Cut the regions into states, as the paper does: at a number, "mean", "median", "25%" or "2sd".""",
    "parameters": """\
**parameters
    Parameters of `BrainBehaviorModel`, such as ``scoring_method``, ``region_graph``, ``seed`` or ``n_jobs``.""",
}


def with_shared_parameters[Function: Callable[..., Any]](function: Function) -> Function:
    """Replace each ``%(name)s`` in a docstring."""
    function.__doc__ = function.__doc__ and function.__doc__ % _SHARED
    return function
