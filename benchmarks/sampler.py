"""The scores and the sampler, beside pgmpy and pyAgrum. Races give both sides one thread."""

import itertools
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyagrum
from pgmpy.causal_discovery import HillClimbSearch
from pgmpy.structure_score import K2

from benchmarks.harness import Row, duration, race, real_data, seconds
from pgmpy_brain import BrainBehaviorModel, GibbsSearch, MemoizedK2, simulate
from pgmpy_brain.structure.graph import as_dag

FUNCTIONS = ["Fa", "Fb"]
FIRST_SEED = 20_000


def hill_climb(table: pd.DataFrame, score: object = "k2", max_indegree: int | None = None) -> object:
    search = HillClimbSearch(scoring_method=score, max_indegree=max_indegree, return_type="dag", show_progress=False)
    return search.fit(table).causal_graph_


def agrum_graphs(table: pd.DataFrame, max_indegree: int | None) -> Iterator[object]:
    for algorithm in ("useGreedyHillClimbing", "useLocalSearchWithTabuList"):
        learner = pyagrum.BNLearner(table.astype(str))  # Chaining its setters would free the learner that they return.
        learner.useScoreK2()
        learner.useNoPrior()
        getattr(learner, algorithm)()
        if max_indegree:
            learner.setMaxIndegree(max_indegree)
        yield as_dag(table.columns, [tuple(map(learner.nameFromId, arc)) for arc in learner.learnDAG().arcs()])


def local_scores() -> Iterator[Row]:
    for n_subjects in (100, 10_000):
        table = simulate.study("d", n_subjects, seed=FIRST_SEED).table
        families = list(itertools.islice(itertools.combinations(table.columns[:48], 3), 200))

        def each(make: type, table: pd.DataFrame = table, families: list = families) -> float:
            score = make(table)
            return seconds(lambda: [score.local_score("Fa", parents) for parents in families], 1) / len(families)

        ours, theirs = (min(each(make) for _ in range(3)) for make in (MemoizedK2, K2))
        yield race(f"Uncached `local_score`, {n_subjects:,} subjects", ours, "pgmpy `K2`", theirs, 100)


def references(n_seeds: int) -> Iterator[Row]:
    if (data := real_data()) is None or not (folder := data.parent / "reference").is_dir():
        return
    for name, prior, cap in (("diffuse", "fair", 3), ("sharp", "fair", 3), ("oasis", "uniform", 4)):
        table = pd.read_csv(data / "oasis1/elderly_states.csv" if name == "oasis" else folder / f"{name}.csv")
        exact, leaves, errors, times = (
            pd.read_csv(folder / f"{name}_edges.csv", index_col=0),
            table.columns[-2:],
            [],
            [],
        )
        for seed in range(n_seeds):
            start, search = time.perf_counter(), GibbsSearch(table)
            search.estimate(leaves, prior=prior, max_indegree=cap, seed=seed, n_jobs=1)
            times.append(time.perf_counter() - start)
            errors.append((search.edge_probabilities_ - exact).abs())
        worst, into_leaves = max(e.max().max() for e in errors), max(e[leaves].max().max() for e in errors)
        what = f"Largest edge error (into functions) over {n_seeds} seeds, {name} table"
        yield Row(what, f"{worst:.3f} ({into_leaves:.0e})", "≤ 0.02 (≤ 1e-4)", worst <= 0.02 and into_leaves <= 1e-4)
        if name != "oasis":
            theirs = seconds(lambda table=table: hill_climb(table))
            yield race(f"Converged posterior, {name} table", np.median(times), "pgmpy hill climb", theirs, 1)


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


def best_scores(sizes: tuple[int, ...]) -> Iterator[Row]:
    for n_regions, cap in itertools.product(sizes, (3, None)):
        table = simulate.study("d", n_regions=n_regions, seed=FIRST_SEED).table
        score = MemoizedK2(table)
        # Only the best graph is wanted here, and its search does not wait for the chains to agree.
        ours = score.score(GibbsSearch(table).estimate(prior="uniform", max_indegree=cap, max_moves=20_000))
        peers = {"pyAgrum": max(map(score.score, agrum_graphs(table, cap)))}
        # On binary data this score equals pgmpy's own and speeds its search, which at 116 regions is still too slow.
        if cap is None and n_regions < 100:
            peers["pgmpy"] = score.score(hill_climb(table, score))
        what = f"Best log K2, {n_regions} regions, {f'up to {cap} parents' if cap else 'no cap'}"
        said = "; ".join(f"{name} {value:,.1f}" for name, value in peers.items())
        yield Row(what, f"{ours:,.1f}", "never lower", ours >= max(peers.values()), said)


def untuned_tables() -> Iterator[Row]:
    pyagrum.initRandom(7)
    network = pyagrum.randomBN(n=30, ratio_arc=1.5, domain_size=4)
    generator = pyagrum.BNDatabaseGenerator(network)
    generator.drawSamples(2000)
    tables = {
        "a pyAgrum network, 30 variables of 2-4 states x 2,000": generator.to_pandas(),
        "48 regions x 10,000": simulate.study("d", 10_000, seed=FIRST_SEED).table,
    }
    if data := real_data():
        loads = pd.read_csv(data / "soop/Scripts/artery.tsv", sep="\t").iloc[:, 2:]
        tables["real lesions, 31 regions cut at 0.1 x 1,449"] = (loads >= 0.1).astype(int)
    for name, table in tables.items():
        search, found, score = GibbsSearch(table), [], MemoizedK2(table)
        taken = seconds(lambda search=search, found=found: found.append(search.estimate(prior="uniform")), 1)
        agreed = "agree" if search.diagnostics_.converged else "disagree, and say so"
        ours, theirs = score.score(found[0]), max(map(score.score, agrum_graphs(table, None)))
        measured = f"{ours:,.1f}; {duration(taken)}; chains {agreed}"
        yield Row(f"Best log K2, {name}", measured, "never lower", ours >= theirs, f"pyAgrum {theirs:,.1f}")


def run(quick: bool) -> Iterator[Row]:
    GibbsSearch(simulate.study("b").table).estimate("Fa")
    yield from local_scores()
    yield from references(3 if quick else 10)
    yield from whole_fits(1 if quick else 8)
    yield from best_scores((21,) if quick else (21, 48, 116))
    if not quick:
        yield from untuned_tables()
