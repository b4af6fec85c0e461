"""From maps to a network: cuboids are found in some subjects, and weighed as evidence in the others."""

from collections.abc import Hashable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import nibabel as nib
import numpy as np
import pandas as pd
from sklearn.base import clone

from pgmpy_brain.data.variables import canonical
from pgmpy_brain.exceptions import InputError, check_count, check_known, listing, warn
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.cohorts import Images
from pgmpy_brain.imaging.drp.cells import Cells
from pgmpy_brain.imaging.drp.estimator import DRP
from pgmpy_brain.imaging.drp.proposal import SCREEN, propose, split_subjects
from pgmpy_brain.imaging.drp.regions import place_in_words
from pgmpy_brain.imaging.matching import as_table, matched, warn_left_out
from pgmpy_brain.imaging.states import RegionStates, in_words, parse_thresholds
from pgmpy_brain.model import BrainBehaviorModel
from pgmpy_brain.results.folder import staged
from pgmpy_brain.studies import drp_output
from pgmpy_brain.studies.account import Account, RecordedWarnings
from pgmpy_brain.studies.analysis import analyse
from pgmpy_brain.studies.table import Study, assemble

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEW_SUBJECTS = 20
_MOST_MISSING = 0.1


@dataclass(frozen=True, repr=False, eq=False)
class DRPNetwork:
    """What `drp_network` found.

    Attributes
    ----------
    markov_blankets : dict
        Each function's set of confirmed cuboids.
    model : BrainBehaviorModel or None
        Fitted to the confirmation subjects alone. None if there was no candidate to test.
    regions : pandas.DataFrame
        The candidates: their places, as in ``DRP.regions_``, and the functions they were ``found_for``.
    atlas : Atlas
        The candidates' label image and names.
    means : pandas.DataFrame
        Every subject's mean in each candidate.
    discovery, confirmation : list
        The subjects who chose the candidates, and those who tested them.

    Examples
    --------
    >>> from pgmpy_brain.simulate.maps import activation_maps
    >>> study = activation_maps(30, 30, effect=3, resolution=8)
    >>> found = drp_network(study.maps, study.groups, region_graph=False)
    >>> len(found.discovery), found.model.n_subjects_
    (30, 30)
    """

    markov_blankets: dict[Hashable, set[Hashable]]
    model: BrainBehaviorModel | None
    regions: pd.DataFrame
    atlas: Atlas
    means: pd.DataFrame
    discovery: list[Hashable]
    confirmation: list[Hashable]

    def inclusion_image(self, function: Hashable) -> nib.Nifti1Image:
        """Paint each candidate with its probability of being in a function's blanket, or NaN if it was untestable."""
        check_known([function], self.markov_blankets, "function")
        inclusion = pd.Series(dtype=float) if self.model is None else self.model.inclusion_[function]
        return self.atlas.paint(inclusion.reindex(self.regions.index))

    def plot(self) -> Figure:
        """Draw each function's blanket on the MNI template."""
        from pgmpy_brain.report.brain import plot_blankets, plot_cuboids

        return plot_cuboids(self.atlas.image) if self.model is None else plot_blankets(self.model, self.atlas)

    def __repr__(self) -> str:
        found = drp_output.NO_CANDIDATE if self.model is None else self.model.summary()
        confirmed = self.regions[self.regions.index.isin(set().union(*self.markov_blankets.values()))]
        where = [f"{name} is at {place_in_words(row)}" for name, row in confirmed.iterrows()]
        return "\n".join([_split_note(len(self.regions), len(self.discovery), len(self.confirmation)), found, *where])


def drp_network(
    maps: Images | Cells,
    functions: Any,
    covariates: Any = None,
    *,
    drp: DRP | None = None,
    discovery: float = 0.5,
    threshold: Any = "median",
    max_regions: int = 20,
    seed: int = 0,
    out: str | PathLike[str] | None = None,
    account: Mapping[str, Any] | None = None,
    **model_parameters: Any,
) -> DRPNetwork:
    """Find which parts of the maps each function depends on, without an atlas.

    `DRP` proposes cuboids, each with its best part, from the discovery subjects. `RegionStates` and
    `BrainBehaviorModel` then see only the others, since Bayes factors of the subjects who chose the cuboids would be
    inflated. Plan on 40 subjects or more.

    Parameters
    ----------
    maps : list, dict, folder or 4D image
        One map a subject, all in one space.
    functions : DataFrame, Series, dict or list
        A column for each behaviour, joined to the maps as in `DRP.fit`.
    covariates : DataFrame, Series or array, optional
        Adjusted for in both steps.
    drp : DRP, optional
        Proposes the cuboids, once for each function. By default ``DRP(correction=None, alpha=0.001)``: the
        confirmation controls false findings, so the proposal need not.
    discovery : float, default 0.5
        The share of subjects who propose. They are drawn at random, balanced on the functions.
    threshold : float, str, list or None, default "median"
        Where `RegionStates` cuts the means. None gives the model the means themselves.
    max_regions : int, default 20
        The most cuboids that each function proposes, the smallest p first.
    seed : int, default 0
        For the split and the model. Choose it beforehand: trying several undoes the error control.
    out : path, optional
        A folder for the results, the maps and a report.
    account : dict, optional
        The ``sources``, ``notes`` and ``subjects_left_out`` of earlier steps, to be saved with the results.
    **model_parameters
        For `BrainBehaviorModel`, such as ``prior`` or ``region_graph``. ``damage`` is None unless given, since a
        map does not say whether more signal or less is the harm.

    Returns
    -------
    DRPNetwork

    Examples
    --------
    >>> from pgmpy_brain.simulate.maps import activation_maps
    >>> study = activation_maps(30, 30, effect=3, resolution=8)
    >>> found = drp_network(study.maps, study.groups, region_graph=False)
    >>> confirmed = found.regions.loc[sorted(found.markov_blankets["group"]), ["x", "y", "z"]]
    >>> bool(np.linalg.norm(confirmed - study.centre, axis=1).max() < 30)
    True
    """
    settings, so_far = {"seed": seed, "damage": None, **model_parameters}, Account(**deepcopy(account or {}))
    check_count("max_regions", max_regions, 1, 1000)
    check_count("seed", seed, 0, 2**63 - 1)
    check_known(
        settings, BrainBehaviorModel().get_params().keys() - {"functions", "regions", "covariates"}, "parameter"
    )
    if not 0 < discovery < 1:
        raise InputError(f"discovery is the share of subjects who propose regions: between 0 and 1, not {discovery!r}.")
    states = None if threshold is None else _states(threshold)
    drp = DRP(**SCREEN, n_jobs=settings.get("n_jobs")) if drp is None else drp
    behaviours = as_table(functions, "function")
    with RecordedWarnings(so_far):
        chosen, table, left_out = matched(maps, behaviours, covariates)
        names, cells = list(behaviours.columns), drp.read(chosen)
        proposes = split_subjects(cells, table[canonical(names)], discovery, seed)
        if (n_left := (~proposes).sum()) < _FEW_SUBJECTS:
            warn(f"Only {n_left} subjects are left to confirm regions, so even a large effect may be missed.")
        proposers = cells.take(np.flatnonzero(proposes))
        regions, atlas, labels = propose(proposers, table[proposes], canonical(names), drp, max_regions)
    warn_left_out(left_out)
    means = cells.region_means(labels, regions.index.rename(None))

    split = _split_note(len(regions), proposes.sum(), n_left)
    so_far.sources["drp"] = drp_output.settings(drp)
    so_far.leave_out(left_out | {"used to propose regions": list(table.index[proposes])})
    so_far.notes += [split, drp_output.rule_note(drp)]
    study = replace(_confirmation(means[~proposes], table[~proposes], len(names), states, so_far), atlas=atlas)
    model = None
    if out is not None:
        with staged(out) as folder:
            drp_output.write_cuboids(regions, atlas.image, means, folder)
            if study.regions:
                study.sections.append(drp_output.cuboid_section("Candidate cuboids", [split], regions, atlas.image))
                model = analyse(study, settings, folder)
            else:
                drp_output.write_no_network(study, settings, folder)
    elif study.regions:
        model = BrainBehaviorModel(names, study.regions, study.covariates, **settings).fit(study.table)
    blankets = {name: set[Hashable]() for name in names} if model is None else model.markov_blankets_
    return DRPNetwork(blankets, model, regions, atlas, means, list(table.index[proposes]), list(study.table.index))


def _states(threshold: Any) -> RegionStates:
    n_cuts = len(parse_thresholds(threshold))
    return RegionStates(threshold, states=["low", "high"] if n_cuts == 1 else [f"level {n}" for n in range(n_cuts + 1)])


def _confirmation(
    means: pd.DataFrame, variables: pd.DataFrame, n_functions: int, states: RegionStates | None, account: Account
) -> Study:
    # The model uses only subjects who have every region, so a patchy one would cost the others their subjects.
    patchy = means.columns[means.isna().mean() > _MOST_MISSING]
    regions = measures = means.drop(columns=patchy)
    if states is not None and not measures.empty:
        regions = clone(states).fit_transform(measures)
        cuts = " and ".join(map(in_words, parse_thresholds(states.threshold)))
        account.notes.append(f"Each cuboid's mean was cut at {cuts}, into the states {listing(states.states or [])}.")
    reasons = {"often missing": list(patchy), "untestable": list(measures.columns.difference(regions.columns))}
    account.columns_left_out |= {reason: names for reason, names in reasons.items() if names}
    study = assemble(regions, variables, n_functions, account)
    return replace(study, measures=measures[regions.columns], states=states)


def _split_note(n_regions: int, n_discovery: int, n_confirmation: int) -> str:
    return (
        f"Dynamic Recursive Partitioning of {n_discovery} subjects' maps proposed {n_regions} cuboids. "
        f"All evidence comes from the other {n_confirmation} subjects."
    )
