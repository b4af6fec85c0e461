"""What a model found, in plain words that claim no more than the data show."""

from collections.abc import Hashable, Iterable
from itertools import groupby

from pgmpy_brain.checks.associations import EFFECT, effects_of_damage
from pgmpy_brain.discovery.leaf.effects import (
    AGAINST,
    ASSUMED,
    CROWDED_OUT,
    FOR,
    INCONCLUSIVE,
    PER_UNIT,
    SUGGESTIVE,
    UNTESTABLE,
)
from pgmpy_brain.discovery.leaf.result import BlanketPosterior
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.report.wording import bayes_factor, counted, intervals, joined, probability, rounded

_SURE, _PROBABLE = 0.9, 0.75
_HEDGES = (("", _SURE), ("probably ", _PROBABLE), ("possibly ", 0.0))
CAVEAT = (
    "These are associations in this sample, and no proof of cause. A probability is that of a region telling "
    "something about the function that the other measured regions do not. Evidence against a region means that it "
    "adds nothing to them, and not that it is unrelated."
)
PASSING_FIBRES = "A region may stand for the white-matter fibres that pass it, unless --tracts weighs those too."


def finding(model: BlanketEstimator) -> list[str]:
    """Give each function's answer in three sentences: what was found, on the first line; how large; and how sure."""
    return [
        f"{_conclusion(found)}\n{' '.join([_size(model, found), _certainty(found)] if _is_tested(found) else [])}"
        for found in model.posteriors_.values()
    ]


def directions(found: BlanketPosterior) -> tuple[str, str]:
    """Word a negative and a positive effect on a function."""
    if found.higher_is_better is not None:
        return ("worse", "better") if found.higher_is_better else ("better", "worse")
    if len(states := found.states or ()) == 2:
        return f"less often {rounded(states[1])}", f"more often {rounded(states[1])}"
    return "lower", "higher"


def _is_tested(found: BlanketPosterior) -> bool:
    return len(found.untestable) < len(found.effects)


def ranked(found: BlanketPosterior) -> list[Hashable]:
    """Order the regions: the blanket, the others by their inclusion, and last the untestable ones."""
    order = found.inclusion.sort_values(ascending=False, kind="stable").index
    return sorted(order, key=lambda region: region not in found.blanket)


def reported(found: BlanketPosterior) -> list[Hashable]:
    """List the blanket, the most probable region first."""
    return ranked(found)[: len(found.blanket)]


def _members(found: BlanketPosterior, verdict: str) -> list[Hashable]:
    return [region for region in reported(found) if found.effects.at[region, "verdict"] == verdict]


def _with_probabilities(items: Iterable[tuple[Hashable, float]], word: str = "probability ") -> str:
    return joined(f"{name} ({'' if place else word}{probability(p)})" for place, (name, p) in enumerate(items))


def _leads(found: BlanketPosterior) -> list[tuple[Hashable, float]]:
    """List the regions that have evidence for them, but as a group where none of its members is probable alone."""
    inclusion = found.inclusion
    groups = [
        (regions, together)
        for regions, together in found.groups.itertuples(index=False)
        if not found.blanket.isdisjoint(regions) and inclusion.loc[list(regions)].max() < _PROBABLE
    ]
    alone = [region for region in _members(found, FOR) if not any(region in regions for regions, _ in groups)]
    leads = [*inclusion.loc[alone].items(), *((f"one or more of {joined(group)}", p) for group, p in groups)]
    return sorted(leads, key=lambda lead: -lead[1])


def _graded(leads: list[tuple[Hashable, float]]) -> str:
    """Hedge each association as much as its probability asks."""
    clauses: list[str] = []
    for hedge, alike in groupby(
        leads, lambda lead: next(word for word, least in _HEDGES if round(lead[1], 2) >= least)
    ):
        listed = _with_probabilities(alike, "" if clauses else "probability ")
        clauses.append(f"{hedge}{'' if clauses else 'associated '}with {listed}")
    return ", and ".join(clauses)


def _conclusion(found: BlanketPosterior) -> str:
    name = found.function
    adjusted = f", after adjusting for {joined(found.covariates)}" if found.covariates else ""
    if not _is_tested(found):
        return f"No region could be tested for {name}."
    if not found.passed:
        if (found.overall_probability or 0) >= _SURE:
            return (
                f"{name} follows overall damage ({found.overall}), and no region was found to add to that{adjusted}: "
                "the association is diffuse."
            )
        return f"No {'further ' if _members(found, ASSUMED) else ''}region was found for {name}{adjusted}."
    if leads := _leads(found):
        return f"{name} is {_graded(leads)}{adjusted}."
    return f"{name} is associated with at least one region{adjusted}, but the data do not settle which."


def _size(model: BlanketEstimator, found: BlanketPosterior) -> str:
    if not found.passed:
        return f"That does not show that none matters: {counted(found.n_subjects, 'subject')} may be too few."
    if not (regions := reported(found)[:1]):
        return _thin(found) or "No region is probable enough to report."
    effects = effects_of_damage(model, found.function, regions)
    if effects["effect"].isna().all():
        return f"The clearest is {regions[0]}, whose effect has too many states to put in one number."
    (region, row), contrast = next(effects.iterrows()), found.effects.at[regions[0], "contrast"]
    change = f"From the least to the most damage seen in {region}"
    if not row["directed"]:
        change = (
            f"From the lowest to the highest {region}" if contrast == PER_UNIT else f"For {region}, {rounded(contrast)}"
        )
    others = ", with the other regions held equal" if len(found.blanket) > 1 else ""
    if len(states := found.states or ()) == 2:
        odds = "{} ({} to {})".format(*map(bayes_factor, row[EFFECT])).replace("(", "(95% interval ")
        return f"{change}, the odds that {found.function} is {rounded(states[1])} are multiplied by {odds}{others}."
    rises = row["effect"] > 0
    size = intervals(effects[EFFECT] if rises else -effects[["effect", "effect_high", "effect_low"]])[0]
    size = size.replace(" (", f"{' grades' if states and not _are_numbers(states) else ''} (95% interval ")
    if row["effect_low"] < 0 < row["effect_high"]:
        return f"{change}, {found.function} changes by {intervals(effects[EFFECT])[0].replace('(', '(95% interval ')}."
    return f"{change}, {found.function} is {directions(found)[int(rises)]} by {size}{others}."


def _are_numbers(states: Iterable[object]) -> bool:
    return all(isinstance(state, int | float) for state in states)


def _certainty(found: BlanketPosterior) -> str:
    test = f"The test that any region matters gave {found.test} in {counted(found.n_subjects, 'subject')}"
    if not found.passed:
        return f"{test}, which does not reach {levels(found)}."
    if found.size_unknown:
        unless = ", unless it is among the covariates" if found.covariates else ""
        return f"{test}, but lesion size was not ruled out{unless}."
    if found.overall_probability is None:
        return f"{test}."
    if found.overall_probability >= 0.5:
        return f"{test}; overall damage ({found.overall}) matters too, and the regions add to it."
    return f"{test}, and the regions explain more than overall damage ({found.overall}) does."


def _thin(found: BlanketPosterior) -> str:
    thin = found.inclusion[found.untestable].loc[lambda inclusion: inclusion >= found.bar]
    listed = _with_probabilities(thin.items())
    return f"The data point to {listed}, but too few subjects differ there for a test." if listed else ""


def qualifications(found: BlanketPosterior) -> list[str]:
    """Give what a reader should know beyond the three sentences of the answer."""
    sentences, effects = [], found.effects
    chosen = [region for region in reported(found) if region not in _members(found, ASSUMED)]
    if not _is_tested(found):
        return _the_rest(found)
    if not found.passed:
        if chosen:
            sentences.append(f"The best set, {joined(chosen)}, is listed as asked, but noise gives such sets too.")
    else:
        for verdict, wording in ((SUGGESTIVE, "only suggestive"), (INCONCLUSIVE, "inconclusive")):
            if doubtful := _members(found, verdict):
                listed = _with_probabilities(found.inclusion.loc[doubtful].items())
                sentences.append(f"The evidence for {listed} is {wording}.")
        sentences += filter(None, [_thin(found)] if found.blanket else [])
        sentences += [
            f"The data can hardly tell {joined(regions)} apart; the probability that at least one of them matters is "
            f"{probability(together)}."
            for regions, together in found.groups.itertuples(index=False)
            if found.inclusion.loc[list(regions)].max() < _SURE
        ]
    sentences += [f"{joined(tied)} cannot be told apart." for tied in found.tied if not found.blanket.isdisjoint(tied)]
    if found.overall_probability is not None:
        chance, beyond = probability(found.overall_probability), " beyond the covariates" * bool(found.covariates)
        sentences.append(f"Overall damage ({found.overall}) matters{beyond} with probability {chance}.")
    if assumed := _members(found, ASSUMED):
        sentences.append(f"Prior knowledge, and not the data, put in {joined(assumed)}.")
    if better := [region for region in chosen if effects.at[region, "better_with_damage"]]:
        contrasts = effects["contrast"].loc[better].map(rounded)
        sides = joined(f"{region} ({contrast})".removesuffix(" (per unit)") for region, contrast in contrasts.items())
        sentences.append(
            f"With the rest held equal, the outcome is better on the side taken for damage in {sides}. "
            "That does not show that damage helps."
        )
    if found.cap_binds:
        sentences.append(f"More regions may matter than the {found.max_indegree} that were allowed together.")
    return [*sentences, *_the_rest(found)]


def levels(found: BlanketPosterior) -> str:
    """Give the level that the test must reach."""
    return f"the level of {found.alpha:g}" + ("" if found.p_corrected is None else f" (corrected, {2 * found.alpha:g})")


def _the_rest(found: BlanketPosterior) -> list[str]:
    counts = found.effects["verdict"][~found.effects.index.isin(list(found.blanket))].value_counts()
    phrases = {
        AGAINST: "evidence against {}",
        SUGGESTIVE: "suggestive evidence on {}",
        INCONCLUSIVE: "no clear evidence on {}",
        CROWDED_OUT: "no place in a set left for {}",
        UNTESTABLE: "too little variation to test {}",
    }
    others = counted(counts.sum(), "other region" if found.blanket else "region")
    if len(counts) == 1 and counts.index[0] in phrases:
        return [f"There is {phrases[counts.index[0]].format('the ' + others.removeprefix('1 '))}."]
    parts = [phrase.format(f"{counts[verdict]:,}") for verdict, phrase in phrases.items() if verdict in counts]
    return [f"Of the {others}, there is {joined(parts)}."] if parts else []
