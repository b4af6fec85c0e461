"""Reversible-jump Metropolis sampling (Green 1995) of the set of shapes whose loads explain a working response.

Coefficients are integrated out. On regressors of unit length they are independent and half-normal, all with the same
sign. The posterior probability of that sign is taken to be the product of each coefficient's own.
"""

import math
from typing import NamedTuple

import numpy as np

from pgmpy_brain.compiled import kernel
from pgmpy_brain.imaging.lesion_map.shapes import (
    BUNDLE,
    QUATERNION,
    RADII,
    ROOTED,
    WIDTH,
    Lines,
    Space,
    direction,
    fill_load,
    run_buffer,
)

MAX_SHAPES = 12
NO_FORM = -1
_SMALLEST, _LARGEST = math.log(2.5), math.log(70.0)  # radii, in mm
_FORM, _BIRTH, _DEATH, _JUMP = 0.03, 0.18, 0.33, 0.38  # The moves' cumulative shares. The rest nudge a shape.


class Prior(NamedTuple):
    """What is believed of the shapes beforehand. Their centres and directions are uniform."""

    size: float = math.log(10.0)  # the mean of a shape's three log radii, in mm
    size_sd: float = 0.33  # A wider prior takes a thin sheet for a large solid, and is too sure of it.
    round_share: float = 0.3  # of shapes whose log radii differ by round_sd; the others' differ by long_sd
    round_sd: float = 0.12
    long_sd: float = 0.6
    rooted_share: float = 0.3  # of shapes whose load acts by its square root
    one_more: float = 0.5  # the odds of each number of shapes against one fewer
    effect: float = 0.25  # a coefficient's variance, as a share of the response's sum of squares
    bundle_share: float = 0.5  # of shapes that are a bundle, if there are any
    sign: float = 0.0  # 1 if damage raises the score, -1 if it lowers it, and 0 for even odds


class Regression(NamedTuple):
    """A least-squares problem with noise of unit variance, from which the covariates have been removed."""

    response: np.ndarray
    roots: np.ndarray  # of the subjects' weights
    basis: np.ndarray  # orthonormal rows that span the weighted covariates
    overall: np.ndarray  # a row of unit length for each form of overall damage


class Births(NamedTuple):
    """Where new shapes are proposed."""

    places: np.ndarray  # the voxels that a centre may lie in
    cumulative: np.ndarray  # their probabilities
    log_ratio: np.ndarray  # on the grid: the log of the prior over the proposal, and -inf where no centre may lie
    bundles: np.ndarray  # those that may be chosen


@kernel
def _log_prior(shape: np.ndarray, prior: Prior) -> float:
    """Give the log density of a shape's radii and response, but for a constant."""
    size, squares = (shape[RADII] + shape[RADII + 1] + shape[RADII + 2]) / 3, 0.0
    for axis in range(3):
        squares += (shape[RADII + axis] - size) ** 2
    rounded = prior.round_share * math.exp(-0.5 * squares / prior.round_sd**2) / prior.round_sd**2
    stretched = (1 - prior.round_share) * math.exp(-0.5 * squares / prior.long_sd**2) / prior.long_sd**2
    response = prior.rooted_share if shape[ROOTED] else 1 - prior.rooted_share
    return math.log((rounded + stretched) * response) - 0.5 * ((size - prior.size) / prior.size_sd) ** 2


@kernel
def _log_place(shape: np.ndarray, births: Births) -> float:
    if shape[BUNDLE]:
        return 0.0
    x, y, z = math.floor(shape[0] + 0.5), math.floor(shape[1] + 0.5), math.floor(shape[2] + 0.5)
    sides = births.log_ratio.shape
    return births.log_ratio[x, y, z] if 0 <= x < sides[0] and 0 <= y < sides[1] and 0 <= z < sides[2] else -math.inf


@kernel
def _turn(shape: np.ndarray, kept: float, size: float, rng: np.random.Generator) -> None:
    length = 0.0
    for part in range(QUATERNION, QUATERNION + 4):
        shape[part] = kept * shape[part] + size * rng.standard_normal()
        length += shape[part] ** 2
    for part in range(QUATERNION, QUATERNION + 4):
        shape[part] /= math.sqrt(length)


@kernel
def _draw(shape: np.ndarray, births: Births, prior: Prior, rng: np.random.Generator) -> None:
    """Draw a centre from the proposal, and all else from the prior."""
    place = np.searchsorted(births.cumulative, rng.random())
    spread = prior.round_sd if rng.random() < prior.round_share else prior.long_sd
    size = prior.size + prior.size_sd * rng.standard_normal()
    for axis in range(3):
        shape[axis] = births.places[place, axis] + rng.random() - 0.5
        shape[RADII + axis] = spread * rng.standard_normal()
        size -= shape[RADII + axis] / 3
    for axis in range(3):
        shape[RADII + axis] += size
    shape[ROOTED] = rng.random() < prior.rooted_share
    _turn(shape, 0.0, 1.0, rng)
    shape[BUNDLE] = 0
    if len(births.bundles) and rng.random() < prior.bundle_share:
        shape[BUNDLE] = births.bundles[int(len(births.bundles) * rng.random())] + 1


@kernel
def _nudge(shape: np.ndarray, step: float, rng: np.random.Generator) -> None:
    """Shift, stretch, scale or turn a shape, by a symmetric step whose size spans a factor of ten."""
    kind, size = rng.random(), 0.1 ** rng.random()
    if kind < 0.3:
        for axis in range(3):
            shape[axis] += 5 * size * rng.standard_normal() / step
    elif kind < 0.68:  # One end stays where it is, or else the centre does.
        axis, end = int(3 * rng.random()), int(3 * rng.random()) - 1
        before = math.exp(shape[RADII + axis])
        shape[RADII + axis] += 0.7 * size * rng.standard_normal()
        shift, along = end * (math.exp(shape[RADII + axis]) - before) / step, direction(shape, axis)
        for other in range(3):
            shape[other] += shift * along[other]
    elif kind < 0.82:
        change = 0.4 * size * rng.standard_normal()
        for axis in range(3):
            shape[RADII + axis] += change
        if kind > 0.76:
            shape[ROOTED] = 1 - shape[ROOTED]
    else:
        _turn(shape, 1.0, 0.4 * size, rng)


@kernel(fastmath={"reassoc", "contract"})
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for subject in range(len(first)):
        total += first[subject] * second[subject]
    return total


@kernel
def _regressor(shape: np.ndarray, totals: np.ndarray, regression: Regression, column: np.ndarray) -> bool:
    """Weight a shape's loads, remove the covariates and scale to unit length. Say whether anything was left."""
    for subject in range(len(column)):
        load = float(totals[subject])
        column[subject] = (math.sqrt(load) if shape[ROOTED] else load) * regression.roots[subject]
    before = _dot(column, column)
    for row in range(len(regression.basis)):
        term = regression.basis[row]
        along = _dot(term, column)
        for subject in range(len(column)):
            column[subject] -= along * term[subject]
    after = _dot(column, column)
    scale = 1 / math.sqrt(after) if after > 1e-9 * before else 0.0
    for subject in range(len(column)):
        column[subject] *= scale
    return scale > 0


@kernel
def log_evidence(gram: np.ndarray, members: np.ndarray, n_shapes: int, prior: Prior, work: np.ndarray) -> float:
    """Give the log Bayes factor of these rows of ``gram``, the shapes first, against none. Its last is the response."""
    size, last = len(members), len(gram) - 1
    variance, total = prior.effect * gram[last, last], 0.0
    for i in range(size + 1):
        for j in range(size + 1):
            work[i, j] = gram[members[i] if i < size else last, members[j] if j < size else last]
    for k in range(size):  # Sweeping leaves the covariance, the coefficients and the residual sum of squares.
        pivot = work[k, k] + 1 / variance
        total -= 0.5 * math.log(variance * pivot)
        for i in range(size + 1):
            if i != k:
                factor = work[i, k] / pivot
                for j in range(size + 1):
                    work[i, j] -= factor * work[k, j]
                work[i, k] = -factor
        for j in range(size + 1):
            work[k, j] /= pivot
        work[k, k] = 1 / pivot
    up, down = (1 + prior.sign) / 2, (1 - prior.sign) / 2
    for k in range(n_shapes):
        z = work[k, size] / math.sqrt(2 * work[k, k])
        up, down = up * math.erfc(-z), down * math.erfc(z)
    return total + 0.5 * (gram[last, last] - work[size, size]) + math.log(up + down)


@kernel
def walk(
    shapes: np.ndarray,
    state: np.ndarray,
    space: Space,
    lines: Lines,
    regression: Regression,
    births: Births,
    prior: Prior,
    powers: np.ndarray,
    draws: np.ndarray,
    states: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Make a move at each of these powers of the likelihood, and fill ``draws`` and ``states`` at even intervals.

    ``state`` is the number of ``shapes`` in use and the form of overall damage. Both are left as the chain ends.
    """
    (n_forms, n_subjects), n, form = regression.overall.shape, state[0], state[1]
    spare, interval = MAX_SHAPES, len(powers) // len(draws)  # The spare row holds the proposed shape.
    columns = np.zeros((spare + n_forms + 2, n_subjects))
    runs, totals = run_buffer(space), np.empty(n_subjects, np.int32)
    for k in range(n):
        fill_load(shapes[k], space, lines, runs, totals)
        _regressor(shapes[k], totals, regression, columns[k])
    for k in range(n_forms + 1):
        _copy(regression.overall[k] if k < n_forms else regression.response, columns[spare + 1 + k])
    gram, work = np.empty((len(columns), len(columns))), np.empty((len(columns), len(columns)))
    for i in range(len(gram)):
        for j in range(len(gram)):
            gram[i, j] = _dot(columns[i], columns[j])
    members, new = np.arange(len(gram)), np.zeros(WIDTH)
    members[n] = spare + 1 + form
    current = log_evidence(gram, members[: n + (form != NO_FORM)], n, prior, work)
    for step in range(interval * len(draws)):
        if step % interval == interval - 1:
            states[step // interval, 0], states[step // interval, 1] = n, form
            for k in range(n):
                _copy(shapes[k], draws[step // interval, k])
        kind, chosen, new_form, log_ratio = rng.random(), int(n * rng.random()), form, 0.0
        enters, leaves = _FORM <= kind < _BIRTH or kind >= _DEATH, kind >= _BIRTH
        if not 0 <= n - leaves < MAX_SHAPES + 1 - enters:
            continue
        if kind < _FORM:  # Overall damage has even prior odds, shared among its forms.
            new_form = int(n_forms * rng.random()) if n_forms and rng.random() < 0.5 else NO_FORM
        elif kind < _JUMP or shapes[chosen, BUNDLE]:  # A bundle cannot be nudged, so another is tried in its place.
            if enters:
                _draw(new, births, prior, rng)
                if kind >= _JUMP and not new[BUNDLE]:
                    continue
                log_ratio += _log_place(new, births) + math.log(prior.one_more)
            if leaves:
                log_ratio -= _log_place(shapes[chosen], births) + math.log(prior.one_more)
        else:
            _copy(shapes[chosen], new)
            _nudge(new, space.step, rng)
            log_ratio = _log_prior(new, prior) - _log_prior(shapes[chosen], prior)
        if enters:
            first, second, third = new[RADII], new[RADII + 1], new[RADII + 2]
            allowed = min(first, second, third) > _SMALLEST and max(first, second, third) < _LARGEST
            if not allowed or _log_place(new, births) == -math.inf:
                continue
            fill_load(new, space, lines, runs, totals)
            if not _regressor(new, totals, regression, columns[spare]):
                continue
            for k in range(len(gram)):
                if k < n or k >= spare:
                    gram[k, spare] = gram[spare, k] = _dot(columns[k], columns[spare])
        size = 0
        for k in range(n + enters):
            if not (leaves and k == chosen):
                members[size] = k if k < n else spare
                size += 1
        members[size] = spare + 1 + new_form
        proposed = log_evidence(gram, members[: size + (new_form != NO_FORM)], size, prior, work)
        if not math.log(rng.random()) < powers[step] * (proposed - current) + log_ratio:
            continue
        if enters or leaves:
            source, target = spare if enters else n - 1, chosen if leaves else n
            _copy(new if enters else shapes[source], shapes[target])
            _copy(columns[source], columns[target])
            for k in range(len(gram)):
                if k != target:
                    gram[target, k] = gram[k, target] = gram[source, k]
            gram[target, target] = gram[source, source]
        current, n, form = proposed, size, new_form
    state[0], state[1] = n, form


@kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """Assigning to a slice does the same, but takes seconds to compile."""
    for place in range(len(source)):
        target[place] = source[place]
