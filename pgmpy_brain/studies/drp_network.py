"""From maps to a network: cuboids are found in some subjects, and weighed as evidence in the others."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import nibabel as nib
import numpy as np
import pandas as pd

from pgmpy_brain.exceptions import InputError, check_count, check_known, collected_warnings, listing, warn
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.cohorts import Images
from pgmpy_brain.imaging.drp.cells import Cells
from pgmpy_brain.imaging.drp.estimator import DRP
from pgmpy_brain.imaging.drp.proposal import SCREEN, propose, split_subjects
from pgmpy_brain.imaging.drp.regions import place_in_words
from pgmpy_brain.imaging.matching import as_table, matched, warn_left_out
from pgmpy_brain.imaging.states import RegionStates, in_words, parse_thresholds
from pgmpy_brain.model import BrainBehaviorModel
from pgmpy_brain.results.account import Account
from pgmpy_brain.results.findings import Part
from pgmpy_brain.studies import cuboids
from pgmpy_brain.studies.analysis import analyse, check_parameters, fit
from pgmpy_brain.studies.cohort import listed_images
from pgmpy_brain.studies.design import Design
from pgmpy_brain.studies.result import Result
from pgmpy_brain.studies.study import Preparation, Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NO_CANDIDATE = "No region was found: there was no candidate to test."
DISCOVERY, THRESHOLD, MAX_REGIONS = 0.5, "median", 20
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
        """Paint each candidate with its probability of being in a function's blanket, or NaN if it was untestable.

        Parameters
        ----------
        function : hashable
            The function's name.
        """
        check_known([function], self.markov_blankets, "function")
        inclusion = pd.Series(dtype=float) if self.model is None else self.model.inclusion_[function]
        return self.atlas.paint(inclusion.reindex(self.regions.index))

    def plot(self) -> Figure:
        """Draw each function's blanket on the MNI template."""
        from pgmpy_brain.report.brain import plot_blankets, plot_cuboids

        return plot_cuboids(self.atlas.image) if self.model is None else plot_blankets(self.model, self.atlas)

    def __repr__(self) -> str:
        found = NO_CANDIDATE if self.model is None else self.model.summary()
        where = _places(self.regions, self.markov_blankets)
        return "\n".join([_split_note(len(self.regions), len(self.discovery), len(self.confirmation)), found, *where])


def drp_network(
    maps: Images | Cells,
    functions: Any,
    covariates: Any = None,
    *,
    drp: DRP | None = None,
    discovery: float = DISCOVERY,
    threshold: Any = THRESHOLD,
    max_regions: int = MAX_REGIONS,
    seed: int = 0,
    out: str | PathLike[str] | None = None,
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
    account = Account()
    steps = (drp, {"seed": seed} | model_parameters, discovery, threshold, max_regions)
    with collected_warnings() as caught:
        behaviours = as_table(functions, "function")
        chosen, table, left_out = matched(maps, behaviours, covariates)
        account.add_table(table)
        if not isinstance(chosen, Cells):
            listed_images(chosen, account)
            account.add_inputs(chosen.values())
    account.add_warnings(caught)
    warn_left_out(left_out)
    account.leave_out(left_out)
    design = Design(list(behaviours.columns), list(table.columns[behaviours.shape[1] :]))
    found, result = propose_and_confirm(chosen, table, design, account, *steps, checked=out is not None)
    if out is not None:
        result.save(out)
    return found


def propose_and_confirm(
    maps: Images | Cells,
    table: pd.DataFrame,
    design: Design,
    account: Account,
    drp: DRP | None,
    parameters: Mapping[str, Any],
    discovery: float = DISCOVERY,
    threshold: Any = THRESHOLD,
    max_regions: int = MAX_REGIONS,
    checked: bool = True,
) -> tuple[DRPNetwork, Result]:
    """Analyse maps whose subjects are the table's rows. Unless ``checked``, the result holds only the model."""
    parameters = {"seed": 0, "damage": None, **parameters}
    check_count("max_regions", max_regions, 1, 1000)
    check_count("seed", parameters["seed"], 0, 2**63 - 1)
    check_parameters(parameters)
    if not 0 < discovery < 1:
        raise InputError(f"discovery is the share of subjects who propose regions: between 0 and 1, not {discovery!r}.")
    states = None if threshold is None else _states(threshold)
    drp = DRP(**SCREEN, n_jobs=parameters.get("n_jobs")) if drp is None else drp
    names = list(table.columns[: len(design.functions)])
    with collected_warnings() as caught:
        cells = drp.read(maps)
        proposes = split_subjects(cells, table[names], discovery, parameters["seed"])
        if (n_left := (~proposes).sum()) < _FEW_SUBJECTS:
            warn(f"Only {n_left} subjects are left to confirm regions, so even a large effect may be missed.")
        proposers = cells.take(np.flatnonzero(proposes))
        regions, atlas, labels = propose(proposers, table[proposes], names, drp, max_regions)
    account.add_warnings(caught)
    means = cells.region_means(labels, regions.index.rename(None))

    split = _split_note(len(regions), proposes.sum(), n_left)
    account.sources["drp"] = cuboids.settings(drp, account)
    account.leave_out({"used to propose regions": table.index[proposes]})
    account.notes += [split, cuboids.rule_note(drp)]
    measures, variables = means[~proposes], table[~proposes]
    if len(patchy := measures.columns[measures.isna().mean() > _MOST_MISSING]):
        account.columns_left_out["often missing"], measures = list(patchy), measures.drop(columns=patchy)
    part = cuboids.cuboids_part("Candidate cuboids", [split], regions, atlas.image, means)
    if measures.empty:
        values = {"n_subjects": n_left, "markov_blankets": {str(name): [] for name in names}, "settings": parameters}
        tables = {"inclusion": pd.DataFrame(columns=names).rename_axis("region")}
        nothing = Part(tables=tables, values=values, finding=[NO_CANDIDATE], summary=[NO_CANDIDATE])
        result = Result(account=account, parts=[part, nothing], subjects=list(variables.index))
    else:
        if states is not None:
            cuts = " and ".join(map(in_words, parse_thresholds(states.fit(measures).threshold)))
            account.notes.append(f"Each cuboid's mean was cut at {cuts}, into the states {listing(states.states_)}.")
        preparation = Preparation("maps", design, cuboids.reading_steps(cells, labels, means), states=states)
        study = Study(
            measures=measures, variables=variables, preparation=preparation, account=account, parts=[part], atlas=atlas
        )
        result = analyse(study, parameters) if checked else Result(model=fit(study, parameters))
    model = result.model
    blankets = {name: set[Hashable]() for name in names} if model is None else model.markov_blankets_
    part.summary.extend(_places(regions, blankets))
    return DRPNetwork(
        blankets, model, regions, atlas, means, list(table.index[proposes]), list(variables.index)
    ), result


def _places(regions: pd.DataFrame, blankets: Mapping[Hashable, set[Hashable]]) -> list[str]:
    confirmed = regions[regions.index.isin(set().union(*blankets.values()))]
    return [f"{name} is at {place_in_words(row)}" for name, row in confirmed.iterrows()]


def _states(threshold: Any) -> RegionStates:
    n_cuts = len(parse_thresholds(threshold))
    return RegionStates(threshold, states=["low", "high"] if n_cuts == 1 else [f"level {n}" for n in range(n_cuts + 1)])


def _split_note(n_regions: int, n_discovery: int, n_confirmation: int) -> str:
    return (
        f"Dynamic Recursive Partitioning of {n_discovery} subjects' maps proposed {n_regions} cuboids. "
        f"All evidence comes from the other {n_confirmation} subjects."
    )
