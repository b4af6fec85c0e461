import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from pgmpy_brain import BrainBehaviorModel, report, simulate


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def drawn_text(self):
        figures = [
            ElementTree.fromstring(base64.b64decode(link.split(",")[1])) for link in self.links if link[0] != "#"
        ]
        return [[text.text for text in figure.findall(".//{*}text")] for figure in figures]


def written(folder, model, account=None, **options):
    report.write_report(folder, model, account or {}, **options)
    return Page((folder / "report.html").read_text(encoding="utf-8"))


@pytest.mark.filterwarnings("error")
def test_names_stay_text_in_the_page_its_figures_and_a_notebook(tmp_path):
    names = {"R5": r"$\oops$ & <i>", "R6": "海馬 é", "R4": "a\x01b", "Fa": "<u>$1-$2", "Fb": "_{{ 7 * 7 }}"}
    table = simulate.study("b", n_subjects=300).table.rename(columns=names).replace({0: "$a$", 1: "$b$"})
    model = BrainBehaviorModel([names["Fa"], names["Fb"]]).fit(table)
    page = written(tmp_path, model, {"notes": ["<em>"], "subjects_left_out": {"<s>": ["<q>"]}})
    for shown in (page, Page(report.summary_html(model))):
        assert shown.tags.isdisjoint({"i", "u", "em", "s", "q", "script"})
        assert f"{names['Fa']} is associated with {names['R5']}" in shown.text
        assert f"{names['Fb']} is associated with {names['R6']}" in shown.text
    inclusion, probabilities, _, network = page.drawn_text()
    assert {names[name] for name in ("R5", "R6", "Fa", "Fb")} <= set(inclusion) & set(network)
    assert {"$a$", "$b$"} <= set(probabilities)


def test_the_page_is_self_contained_repeatable_and_in_order(tmp_path):
    table = simulate.study("b").table.astype(float).assign(R0=0.0).rename(index="sub-{}".format)
    table.loc["sub-7", ["Fa", "Fb"]] = np.nan
    model = BrainBehaviorModel(["Fa", "Fb"]).fit(table)
    account = {"columns_left_out": {"free text": ["comment"]}, "warnings": ["Mind the scanner."]}
    sections = [report.Section("Scans", ["Checked."], finding="All scans passed.", methods="We checked scans.")]
    page = written(tmp_path, model, account, sections=sections)
    assert all(link.startswith(("#", "data:")) for link in page.links)
    order = [
        "Fa is associated",
        "All scans passed.",
        "no proof of cause",
        "Figure 1.",
        "Checked.",
        "a value is missing",
        "comment",
    ]
    order += ["untestable: too few", "Mind the scanner.", "We checked scans.", "pgmpy-brain 0."]
    assert "sub-7" not in page.text
    places = [page.text.index(words) for words in order]
    assert places == sorted(places)
    assert written(tmp_path, model, account, sections=sections).links == page.links


@pytest.mark.filterwarnings("ignore::pgmpy_brain.exceptions.BrainWarning")
@pytest.mark.parametrize("kind", ["three states", "numbered columns", "all untestable", "yes/no on loads"])
def test_every_kind_of_model_has_a_report(tmp_path, kind):
    table = pd.DataFrame(np.random.default_rng(0).random((120, 4)), columns=[*"ABC", "F"]).eval("F = F + 3 * A")
    table, function, words = {
        "three states": (table.apply(pd.qcut, q=3, labels=["low", "mid", "high"]), "F", "F is associated with A"),
        "numbered columns": (table.set_axis(range(4), axis=1), 3, "3 is associated with 0"),
        "all untestable": (table.assign(A=0, B=0, C=0), "F", "No region could be tested"),
        "yes/no on loads": (table.assign(F=table["F"] > 2), "F", "log odds of F = True"),
    }[kind]
    assert words in written(tmp_path, BrainBehaviorModel([function]).fit(table)).text


def test_a_long_table_is_cut_and_says_so(tmp_path):
    table = pd.DataFrame({"p": np.linspace(0, 1, 100)}, pd.Index(range(1000, 1100), name="cuboid"))
    report.write_page(tmp_path, "Title", [], [report.Section("Part", tables=[(table, "Rows.")])], "")
    text = Page((tmp_path / "report.html").read_text(encoding="utf-8")).text
    assert "1039" in text and "1040" not in text and "last 60 rows" in text


def test_captions_say_what_was_adjusted_for_and_what_was_not_examined(tmp_path):
    table = simulate.study("b").table
    adjusted = written(tmp_path, BrainBehaviorModel(["Fa", "Fb"], covariates="R1").fit(table)).text
    assert "the covariates and the rest of the most probable set" in adjusted
    assert "regions are adjusted for the covariates" in adjusted
    assert "were not examined" in written(tmp_path, BrainBehaviorModel("Fa", region_graph=False).fit(table)).text


@pytest.mark.parametrize("continuous", [False, True])
def test_a_load_with_two_values_is_rounded(tmp_path, continuous):
    table = simulate.study("a", n_subjects=300).table.drop(columns="Fb")
    noise = continuous * np.random.default_rng(0).normal(0, 0.1, len(table))
    table = table.assign(R1=table["R1"] / 7, Fa=table["Fa"] + noise)
    page = written(tmp_path, BrainBehaviorModel("Fa", higher_is_better=True).fit(table))
    assert "R1 (0.143 against 0.0)" in page.text
    assert continuous or "0.143" in page.drawn_text()[1]
    assert "0.1428" not in page.text + str(page.drawn_text())


@pytest.mark.parametrize(
    ("n_regions", "said"),
    [
        (8, "their subsets. Edge probabilities were summed exactly"),
        (20, "their subsets. Edge probabilities were sampled by 8"),
    ],
)
def test_the_page_says_how_the_region_graph_was_found(tmp_path, n_regions, said):
    page = written(tmp_path, BrainBehaviorModel(["Fa", "Fb"]).fit(simulate.study("d", n_regions=n_regions).table))
    assert said in page.text and "parents were considered, and the promising larger ones" in page.text
    assert ("chains" in page.text) == (n_regions == 20)
