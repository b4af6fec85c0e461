"""Each function's lesion map as parts of a result."""

from collections.abc import Hashable, Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from nibabel import Nifti1Image

from pgmpy_brain import report
from pgmpy_brain.exceptions import InputError, warn
from pgmpy_brain.families.choice import REGRESSIONS
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.images import voxel_volume, voxels
from pgmpy_brain.imaging.lesion_map.coarse import CoarseMasks
from pgmpy_brain.imaging.lesion_map.posterior import N_CHAINS
from pgmpy_brain.imaging.sites import PEAK, site_in_words
from pgmpy_brain.imaging.tracts.bundles import Tracts
from pgmpy_brain.lesion_map import LesionMap
from pgmpy_brain.report.finding import PASSING_FIBRES
from pgmpy_brain.report.sections import Section
from pgmpy_brain.report.wording import counted, intervals, joined, probability
from pgmpy_brain.results.findings import Part, file_stems
from pgmpy_brain.studies.analysis import sample_part
from pgmpy_brain.studies.result import Result
from pgmpy_brain.studies.study import Study

_N_FOLDS = 5
_CAVEAT = "These are associations in this sample, and no proof of cause."
_VALUES = ("n_subjects", "scoring_method", "p_value", "p_is_bound", "overall_probability", "monte_carlo_error")


def map_estimator(
    parameters: Mapping[str, Any], atlas: Atlas | None, tracts: Tracts | None, n_functions: int
) -> LesionMap:
    """Take the parameters that a map has. Beside regions the others are the model's; alone they are refused."""
    parameters = {name: value for name, value in parameters.items() if value is not None}
    own = {name: value for name, value in parameters.items() if name in LesionMap().get_params()}
    if atlas or tracts:  # The model's moves are cheaper, and it has scores of counts.
        own.pop("max_moves", None)
        own["scoring_method"] = own.get("scoring_method") if str(own.get("scoring_method")) in REGRESSIONS else None
    elif others := sorted(parameters.keys() - own.keys() - {"region_graph"}):
        raise InputError(f"A map has no {joined(others, last='or')}. Leave that out, or give an atlas with --atlas.")
    estimator = LesionMap(**own).set_params(higher_is_better=None, atlas=atlas, tracts=tracts)
    estimator.check_parameters()
    # As for the model, a run of any size has a false finding with a probability of twice alpha at most.
    return estimator.set_params(alpha=estimator.alpha * min(1, 2 / n_functions))


def with_maps(study: Study, estimator: LesionMap, masks: CoarseMasks, higher_is_better: Any) -> Study:
    """Map and cross-validate each function. A study that has no regions also keeps what predictions need."""
    variables, functions = study.variables, study.roles()["functions"]
    others, template = variables.drop(columns=functions), study.template
    better = higher_is_better if isinstance(higher_is_better, Mapping) else dict.fromkeys(functions, higher_is_better)
    parts, maps, scores = [], dict[Hashable, LesionMap](), dict[Hashable, pd.Series]()
    for function, stem in zip(functions, file_stems(functions), strict=True):
        rows = np.flatnonzero(variables[function].notna())
        data = masks.take(rows), variables[function].iloc[rows], others.iloc[rows]
        found = maps[function] = copy(estimator).set_params(higher_is_better=better.get(function)).fit(*data)
        try:
            scores[function] = found.cross_validate(*data, n_folds=_N_FOLDS)
        except InputError as error:  # A check that does not apply must not cost the user the map.
            warn(f"The map of {function!r} could not be cross-validated. {error}")
        images = {f"probability_{stem}": found.probability_image_, f"sites_{stem}": found.label_image_}
        section = _section(found, stem, template)
        parts.append(Part(images=images, finding=[_finding(found)], sections=[section], summary=[found.summary()]))
    sites = pd.concat({name: found.regions_ for name, found in maps.items()}, names=["function", "site"]).reset_index()
    loads = pd.concat([found.transform(masks).add_prefix(f"{name}_") for name, found in maps.items()], axis=1)
    values = {"maps": {str(name): _values(found) for name, found in maps.items()}}
    methods = [Section("", methods=_methods(maps, masks, list(others.columns)))]
    parts.append(Part(tables={"sites": sites, "site_loads": loads}, values=values, sections=methods))
    parts += [_prediction(scores)] if scores else []
    if study.measures.empty:
        study.preparation.steps.update(maps=[found.predictor_.plain() for found in maps.values()], seed=estimator.seed)
    return replace(study, parts=[*parts, *study.parts])


def maps_alone(study: Study) -> Result:
    """Give the result of a study that has maps and no regions."""
    [overlap] = [part.images["lesion_overlap"] for part in study.parts if "lesion_overlap" in part.images]
    caption = "Where the lesions are. A patient counts if a third or more of the voxel is lesioned."
    figure = partial(report.plot_overlap, overlap, study.template)
    section = Section("Lesions", figures=[(figure, caption)], finding=f"{_CAVEAT} {PASSING_FIBRES}")
    return Result(
        account=study.account,
        parts=[
            *study.parts,
            sample_part(study.variables, study.account),
            Part(sections=[section], values={"n_subjects": len(study.variables)}),
        ],
        subjects=list(study.variables.index),
        title=f"Where lesions are associated with {joined(study.roles()['functions'], 3)}",
        template=study.template,
        preparation=study.preparation,
    )


def _values(found: LesionMap) -> dict[str, Any]:
    settings = {name: value for name, value in found.get_params().items() if name not in ("atlas", "tracts", "n_jobs")}
    values = {name: getattr(found, f"{name}_") for name in _VALUES}
    values["tracts"] = found.tract_probabilities_.to_dict()
    return values | {"sites": found.regions_.reset_index(names="site").to_dict("records"), "settings": settings}


def _test(found: LesionMap) -> str:
    return f"p {'≤' if found.p_is_bound_ else '='} {found.p_value_:.2g}"


def _finding(found: LesionMap) -> str:
    name, sites = found.function_, found.regions_
    overall = found.overall_probability_
    size = ""
    if overall is not None:
        size = f" The probability that {found.predictor_.variables.overall} matters too is {probability(overall)}."
    if sites.empty:
        return (
            f"The map found no site for {name}\nThe test that any site matters gave {_test(found)}, against a level "
            f"of {found.alpha:.2g}. That does not show that none does.{size.replace(' too', '')}"
        )
    places = " ".join(
        f"Site {site['label']:.0f} (probability {probability(site['probability'])}): {site_in_words(site)}."
        for _, site in sites.head(4).iterrows()
    )
    if len(tracts := found.tract_probabilities_.loc[lambda chances: chances >= 0.5]):
        named = joined(f"{tract} (probability {probability(chance)})" for tract, chance in tracts.items())
        places += f" The map follows the {'tracts' if len(tracts) > 1 else 'tract'} {named}."
    return f"{name} is {_direction(found)} damage to {counted(len(sites), 'site')} ({_test(found)})\n{places}{size}"


def _direction(found: LesionMap) -> str:
    rising, states = found.regions_["effect"] > 0, found.states_ or ()
    if rising.nunique() > 1:
        return "associated with"
    if len(states) == 2:
        return f"{'more' if rising.all() else 'less'} often {states[1]} after"
    return f"{'higher' if rising.all() else 'lower'} after"


def _section(found: LesionMap, stem: str, template: Nifti1Image | None) -> Section:
    sites, known = found.regions_, np.isfinite(voxels(found.probability_image_))
    text = [
        f"Of {counted(found.n_subjects_, 'patient')}, at least {found.min_subjects} are lesioned and as many spared "
        f"in {known.sum() * voxel_volume(found.probability_image_) / 1000:,.0f} ml of the brain. Nothing is known of "
        "the rest. Places that are always lesioned together share their probability."
    ]
    caption = (
        f"The probability that {found.function_} depends on each voxel, from probability_{stem}.nii.gz. "
        f"{'Outlines mark the sites' if len(sites) else 'The test did not pass, so no site is outlined'}; "
        "blue marks where too few lesions reach."
    )
    figure = partial(report.plot_map, found.probability_image_, found.label_image_, template)
    table = pd.DataFrame(
        {
            "Site": sites["label"],
            "Peak (mm)": [", ".join(f"{value:z.0f}" for value in peak) for peak in sites[PEAK].to_numpy()],
            **({"Mostly in": sites["anatomy"]} if "anatomy" in sites else {}),
            "Volume (ml)": sites["volume"] / 1000,
            "Probability": sites["probability"].map(probability),
            "Effect (95% interval)": intervals(sites[["effect", "effect_low", "effect_high"]]),
            "Patients lesioned": sites["n_lesioned"],
        }
    ).reset_index(drop=True)
    states = found.states_ or ()
    unit = f"the log odds of {states[1]}" if len(states) == 2 else "grades" if states else "the score's own units"
    about = (
        "The probability is that a tenth or more of the site matters, and patients are counted from the same share. "
        f"The effect is from the least to the most damage that was observed, in {unit}. Its interval takes the "
        "site as given, so it is too narrow, and effects are overestimates."
    )
    tables = [(table, about)] if len(sites) else []
    return Section(f"The map of {found.function_}", text, tables=tables, brains=[(figure, caption)])


def _prediction(scores: Mapping[Hashable, pd.Series]) -> Part:
    table = pd.DataFrame(list(scores.values())).infer_objects().rename_axis("function")
    shown = pd.DataFrame(
        {
            "Predicted": table.index,
            "Measure": table["metric"].replace({"r2": "R²"}).to_numpy(),
            "Score (95% interval)": intervals(table[["score", "low", "high"]], 2),
            "Without the map": table["baseline"].map("{:z.2f}".format).to_numpy(),
            "Gain (95% interval)": intervals(table[["gain", "gain_low", "gain_high"]], 2),
        }
    )
    caption = (
        f"{_N_FOLDS}-fold cross-validation, with the map fitted anew in every fold. The score without the map uses any "
        "covariates and overall damage. A gain does not count where the test found no site."
    )
    methods = f"Prediction was assessed by {_N_FOLDS}-fold cross-validation, with the map fitted anew in every fold."
    summary = [
        f"{name}, cross-validated: {row['metric']} {row['score']:.2f} with the map, {row['baseline']:z.2f} without"
        for name, row in table.iterrows()
    ]
    section = Section("Prediction from the map", tables=[(shown, caption)], methods=methods)
    return Part(tables={"map_prediction": table}, sections=[section], summary=summary)


def _methods(maps: Mapping[Hashable, LesionMap], masks: CoarseMasks, others: list[Hashable]) -> str:
    first = next(iter(maps.values()))
    overall = first.predictor_.variables.overall
    covariates = [name for name in others if overall is False or name != overall]
    families = joined(f"{name}: {found.scoring_method_}" for name, found in maps.items())
    error = max(found.monte_carlo_error_ for found in maps.values())
    return (
        f"For the lesion map, masks were averaged onto a grid of {masks.grid.affine[0, 0]:g} mm. Each function was "
        f"regressed ({families}) on the patients' loads on a set of soft-edged ellipsoids"
        f"{' and tracts' if masks.cut.shape[1] else ''}"
        f"{f', adjusting for {joined(covariates)}' if covariates else ''}. "
        f"{'' if overall is False else f'Overall damage ({overall}) competed with them at even prior odds. '}"
        f"The sets were sampled by {N_CHAINS} chains of reversible-jump MCMC, and a voxel's probability is the "
        f"posterior mean of its cover (largest Monte Carlo error {error:.2f}). Sites are the connected parts of the "
        "voxels that maximize the expected Dice coefficient, and were reported if a permutation test that any site "
        f"matters passed at a level of {first.alpha:.2g}."
    )
