"""The scores and the posterior over graphs, beside pgmpy. Comparisons give both sides one thread."""

import itertools
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import pyagrum
from pgmpy.causal_discovery import HillClimbSearch
from pgmpy.structure_score import K2

from benchmarks.harness import Row, dice, duration, race, real_data, seconds
from pgmpy_brain import BrainBehaviorModel, GibbsDiscovery, GibbsSearch, MemoizedK2, simulate
from pgmpy_brain.discovery.graph.exact import posterior as exact

FUNCTIONS = ["Fa", "Fb"]
FIRST_SEED = 20_000


def hill_climb(table: pd.DataFrame, score: object = "k2") -> object:
    search = HillClimbSearch(scoring_method=score, return_type="dag", show_progress=False)
    return search.fit(table).causal_graph_


def local_scores() -> Iterator[Row]:
    for n_subjects in (100, 10_000):
        table = simulate.study("d", n_subjects, seed=FIRST_SEED).table
        families = list(itertools.islice(itertools.combinations(table.columns[:48], 3), 200))

        def each(make: type, table: pd.DataFrame = table, families: list = families) -> float:
            score = make(table)
            return seconds(lambda: [score.local_score("Fa", parents) for parents in families], 1) / len(families)

        ours, theirs = (min(each(make) for _ in range(3)) for make in (MemoizedK2, K2))
        yield race(f"Uncached `local_score`, {n_subjects:,} subjects", ours, "pgmpy `K2`", theirs, 100)


def fitted(table: pd.DataFrame, **settings: object) -> tuple[GibbsSearch, float]:
    start, search = time.perf_counter(), GibbsSearch(table)
    search.estimate(n_jobs=1, **settings)
    return search, time.perf_counter() - start


def exact_up_to(n_nodes: int) -> AbstractContextManager:
    return mock.patch.object(exact, "MAX_NODES", n_nodes)


def gap(search: GibbsSearch, truth: pd.DataFrame) -> float:
    return (search.edge_probabilities_[truth.columns] - truth).abs().max().max()


def references(n_seeds: int) -> Iterator[Row]:
    if (data := real_data()) is None or not (folder := data.parent / "reference").is_dir():
        return
    for name, prior, cap in (("diffuse", "fair", 3), ("sharp", "fair", 3), ("oasis", "uniform", 4)):
        table = pd.read_csv(data / "oasis1/elderly_states.csv" if name == "oasis" else folder / f"{name}.csv")
        truth, leaves = pd.read_csv(folder / f"{name}_edges.csv", index_col=0), table.columns[-2:]
        settings = {"functions": leaves, "prior": prior, "max_indegree": cap}
        search, taken = min((fitted(table, **settings) for _ in range(3)), key=lambda run: run[1])
        worst, into_leaves = gap(search, truth), gap(search, truth[leaves])
        what, met = f"Largest edge error (into functions), {name} table", worst <= 0.02 and into_leaves <= 1e-4
        yield Row(what, f"{worst:.0e} ({into_leaves:.0e})", "≤ 0.02 (≤ 1e-4)", met)
        if name != "oasis":
            yield race(f"Posterior, {name} table", taken, "pgmpy hill climb", seconds(partial(hill_climb, table)), 1)
        with exact_up_to(0):
            yield sampled(f"The {name} table by chains alone", table, truth, n_seeds, **settings)


def sampled(what: str, table: pd.DataFrame, truth: pd.DataFrame, n_seeds: int, **settings: object) -> Row:
    searches, times = zip(*(fitted(table, seed=seed, **settings) for seed in range(n_seeds)), strict=True)
    worst = max(gap(search, truth) for search in searches)
    measured = f"{worst:.3f}; {duration(np.median(times))}"
    return Row(f"{what}: largest error over {n_seeds} seeds; time", measured, "≤ 0.02", worst <= 0.02)


def past_the_exact_limit(n_seeds: int) -> Iterator[Row]:
    for n_subjects, filled in ((100, 4), (300, 6), (1000, 7)):  # the most parents that leave 2 subjects to a count
        table = simulate.study("d", n_subjects, 19, seed=FIRST_SEED).table.drop(columns=FUNCTIONS)
        with exact_up_to(19):
            promising, whole = (fitted(table, max_indegree=cap)[0] for cap in (None, filled))
        yield sampled(f"Chains, 19 regions x {n_subjects:,}", table, promising.edge_probabilities_, n_seeds)
        what = f"There, the largest difference that considering every set of up to {filled} parents makes"
        yield Row(what, f"{gap(promising, whole.edge_probabilities_):.3f}")


def whole_fits(n_studies: int) -> Iterator[Row]:
    tables = [simulate.study("d", seed=FIRST_SEED + number).table for number in range(n_studies)]
    times: dict[int, list[float]] = {1: [], 2: []}
    gaps, converged = [], True
    for table in tables:
        models = [BrainBehaviorModel(FUNCTIONS, n_jobs=n_jobs, seed=n_jobs) for n_jobs in times]
        for model in models:
            times[model.n_jobs].append(seconds(lambda model=model, table=table: model.fit(table).network_, 1))
            converged &= model.diagnostics_.converged
        gaps.append((models[0].edge_probabilities_ - models[1].edge_probabilities_).abs().max().max())
    theirs = np.median([seconds(lambda table=table: hill_climb(table), 1) for table in tables[:3]])
    yield race("Whole `fit`, 48 regions x 100", np.median(times[1]), "pgmpy hill climb", theirs, 10)
    yield Row("The same on two cores", f"{duration(np.median(times[2]))}; slowest {duration(max(times[2]))}")
    what = f"Largest difference of an edge between two seeds, {n_studies} studies of 48 regions"
    yield Row(what, f"{max(gaps):.3f}", "≤ 0.05, converged", max(gaps) <= 0.05 and converged)


def untuned_tables() -> dict[str, pd.DataFrame]:
    pyagrum.initRandom(7)
    network = pyagrum.randomBN(n=30, ratio_arc=1.5, domain_size=4)  # The generator does not keep it alive.
    generator = pyagrum.BNDatabaseGenerator(network)
    generator.drawSamples(2000)
    tables = {
        "a pyAgrum network, 30 variables of 2-4 states x 2,000": generator.to_pandas(),
        "48 regions x 10,000": simulate.study("d", 10_000, seed=FIRST_SEED).table,
    }
    if data := real_data():
        loads = pd.read_csv(data / "soop/Scripts/artery.tsv", sep="\t").iloc[:, 2:]
        tables["real lesions, 31 regions cut at 0.1 x 1,449"] = (loads >= 0.1).astype(int)
    return tables


def untuned_posteriors() -> Iterator[Row]:
    for name, table in untuned_tables().items():
        search, taken = fitted(table)
        what = f"Posterior (chains {'agree' if search.diagnostics_.converged else 'disagree, and say so'}), {name}"
        yield race(what, taken, "pgmpy hill climb", seconds(partial(hill_climb, table), 1), 2)


def discovered(table: pd.DataFrame, **settings: object) -> tuple[GibbsDiscovery, float]:
    start, search = time.perf_counter(), GibbsDiscovery(**settings).fit(table)
    return search, time.perf_counter() - start


def between_seeds(name: str, table: pd.DataFrame, limit: float, **settings: object) -> Row:
    """Fit twice on two cores. A link that is undetermined counts as a gap of 1."""
    searches, times = zip(*(discovered(table, seed=seed, n_jobs=2, **settings) for seed in (0, 1)), strict=True)
    worst = (searches[0].link_probabilities_ - searches[1].link_probabilities_).abs().fillna(1).max().max()
    error = max(search.diagnostics_.standard_error for search in searches)
    met = worst <= 0.1 and np.mean(times) <= limit and all(search.diagnostics_.converged for search in searches)
    what = f"{name}, {table.shape[1]} x {len(table):,}: gap between seeds (standard error); time"
    return Row(what, f"{worst:.3f} ({error:.3f}); {duration(np.mean(times))}", f"≤ 0.1; {limit:g} s", met)


def real_posteriors(quick: bool) -> Iterator[Row]:
    if (data := real_data()) is None:
        return
    networks = {path.stem: pd.read_csv(path) for path in (data / "networks").glob("*.csv")}
    for name, limit in (("child", 0.36), ("insurance", 0.84), ("alarm", 2.1)):
        yield between_seeds(f"The {name} network", networks[name], limit, scoring_method="bdeu", max_indegree=4)
    loads = pd.read_csv(data / "soop/Scripts/artery.tsv", sep="\t").iloc[:, 2:]
    yield between_seeds("Lesion loads", loads, 10)
    if quick:
        return
    thickness = pd.read_csv(data / "abide/lh.aparc_table_thickness.tsv", sep="\t").iloc[:800, 1:35]
    yield between_seeds("Cortical thickness", thickness, 20)
    for name, limit in (("pathfinder", 49), ("andes", 195)):
        yield between_seeds(f"The {name} network", networks[name], limit, scoring_method="bdeu")
    child = networks["child"]
    holed = child.mask(np.random.default_rng(FIRST_SEED).random(child.shape) < 0.12)
    (whole, _), (found, taken), (dropped, _) = (discovered(table) for table in (child, holed, holed.dropna()))
    ours, theirs = (
        dice(*(own.link_probabilities_.to_numpy() > 0.5 for own in (whole, one))) for one in (found, dropped)
    )
    what = "The child network with 12% of cells missing: Dice with the links of the whole table; time"
    yield Row(what, f"{ours:.2f}; {duration(taken)}", "≥ 0.9", ours >= 0.9, f"complete rows alone: {theirs:.2f}")


def run(quick: bool) -> Iterator[Row]:
    for n_regions in (6, 18):  # Loads the compiled code.
        fitted(simulate.study("d", n_regions=n_regions).table, functions=FUNCTIONS)
    yield from local_scores()
    yield from references(3 if quick else 10)
    yield from whole_fits(1 if quick else 12)
    if not quick:
        yield from past_the_exact_limit(10)
        yield from untuned_posteriors()
    yield from real_posteriors(quick)
