import io
import itertools

import matplotlib as mpl
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

from pgmpy_brain import BrainBehaviorModel, InputError, report, simulate
from pgmpy_brain.imaging import Atlas


@pytest.fixture(scope="module")
def model():
    return BrainBehaviorModel(["Fa", "Fb"]).fit(simulate.study("b", n_subjects=300).table)


def cubes(*centres):
    values, affine = np.zeros((40, 50, 40), np.uint8), nib.affines.from_matvec(4 * np.eye(3), [-80, -112, -72])
    for number, centre in enumerate(centres, 1):
        i, j, k = np.round((np.array(centre) - affine[:3, 3]) / 4).astype(int)
        values[i - 1 : i + 2, j - 1 : j + 2, k - 1 : k + 2] = number
    return nib.Nifti1Image(values, affine)


def painted(figure):
    """Give each slice that has something drawn on the template, with the middle of that in mm."""
    found = []
    for axes in figure.axes:
        for image in axes.images[1:]:
            shown, (left, right, bottom, top) = ~np.ma.getmaskarray(image.get_array()), image.get_extent()
            if shown.any():
                row, column = (np.argwhere(shown).mean(axis=0) + 0.5) / shown.shape
                found.append((axes, left + column * (right - left), top + row * (bottom - top)))
    return found


def marks(figure):
    return {text.get_text() for axes in figure.axes for text in axes.texts if "=" not in text.get_text()} - {*"LR"}


def test_the_bars_are_the_inclusion_probabilities(model):
    figure = report.plot_inclusion(model)
    assert isinstance(figure, mpl.figure.Figure) and figure._repr_png_().startswith(b"\x89PNG")
    regions = [tick.get_text() for tick in figure.axes[0].get_yticklabels()]
    for axes, function in zip(figure.axes, model.inclusion_, strict=True):
        assert [bar.get_width() for bar in axes.patches] == pytest.approx(model.inclusion_.loc[regions, function])


def test_the_probability_table_agrees_with_the_network_and_the_beta_distribution(model):
    axes = report.plot_probability_table(model, "Fa").axes[1]
    assert axes.lines[0].get_xdata() == pytest.approx(model.network_.get_cpds("Fa").values[1])
    counts = pd.crosstab(model.table_["R5"], model.table_["Fa"]).to_numpy()
    expected = np.transpose(beta.interval(0.95, counts[:, 1] + 1, counts[:, 0] + 1))
    assert np.array(axes.collections[0].get_segments())[:, :, 0] == pytest.approx(expected)


def test_the_rows_of_a_probability_table_name_their_own_states():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"A": rng.choice([*"pq"], 900), "B": rng.choice([*"xyz"], 900)})
    table["F"] = (table["A"] == "p") & (table["B"] == "z")
    key, axes = report.plot_probability_table(BrainBehaviorModel("F").fit(table), "F").axes
    row = axes.lines[0].get_xdata().argmax()
    assert {text.get_text() for text in key.texts if text.get_position()[1] == row} == {"p", "z", str(table["F"].sum())}


def test_a_large_network_shows_the_blankets_and_no_label_touches_another():
    table = simulate.study("d", n_subjects=300, n_regions=116).table
    model = BrainBehaviorModel(["Fa", "Fb"], max_indegree=2, max_moves=20_000, region_graph=False).fit(table)
    texts = report.plot_network(model).axes[0].texts
    assert {"20 of 116 regions", *model.markov_blankets_["Fa"], *model.markov_blankets_["Fb"]} <= {
        text.get_text() for text in texts
    }
    assert not any(a.overlaps(b) for a, b in itertools.combinations([text.get_window_extent() for text in texts], 2))


@pytest.mark.parametrize("storage", [[[0, 1], [1, 1], [2, 1]], [[0, -1], [1, 1], [2, 1]], [[2, -1], [0, -1], [1, 1]]])
@pytest.mark.parametrize("plot", [report.plot_cuboids, report.plot_overlap])
def test_a_left_frontal_region_is_drawn_at_its_place_under_l_however_it_is_stored(plot, storage):
    figure = plot(cubes((-40, 32, 12)).as_reoriented(np.array(storage)))
    axes, x, y = painted(figure)[0]
    assert (x, y) == pytest.approx((-40, 32), abs=3)
    figure.draw_without_rendering()
    letters = [text for text in axes.texts if text.get_text() in "LR"]
    nearest = min(letters, key=lambda text: abs(text.get_window_extent().x0 - axes.transData.transform((x, y))[0]))
    assert nearest.get_text() == "L"


def test_slices_pass_through_scattered_regions():
    figure = report.plot_cuboids(cubes((-40, 32, 12), (40, -60, 44), (20, -8, -20), (-24, -88, 0), (8, 12, 60)))
    assert marks(figure) == {*"12345"}


def test_each_function_gets_its_own_region_on_the_template(model):
    figure = report.plot_blankets(model, Atlas.load(cubes((-40, 32, 12), (40, -60, 44)), {1: "R5", 2: "R6"}))
    sides = [x > 0 for _, x, _ in painted(figure)]
    assert sides == sorted(sides) and set(sides) == {False, True}
    assert marks(figure) == {"a"}
    assert any(text.get_text().startswith("a: R6") for text in figure.texts)


@pytest.mark.parametrize("plot", [report.plot_cuboids, report.plot_overlap])
def test_an_empty_image_gives_the_bare_template(plot):
    figure = plot(cubes())
    figure.savefig(io.BytesIO(), format="svg")
    assert not painted(figure)


def test_what_cannot_be_drawn_is_refused_and_matplotlib_is_left_as_it_was(model):
    before = mpl.rcParams["font.size"], mpl.rcParams["axes.spines.top"]
    noise = BrainBehaviorModel("F", region_graph=False).fit(
        pd.DataFrame(np.random.default_rng(0).random((50, 2)), columns=["A", "F"])
    )
    for call, words in [
        (lambda: report.plot_probability_table(noise, "F"), "continuous"),
        (lambda: report.plot_blanket_data(noise, "F"), "No region"),
        (lambda: report.plot_network(model, 400), "max_regions"),
        (lambda: report.plot_chains(noise.diagnostics_), "region_graph=True"),
        (lambda: report.plot_chains(BrainBehaviorModel("Fa").fit(simulate.study("a").table).diagnostics_), "exact"),
        (lambda: report.plot_probability_table(model, "Fc"), "no function"),
        (lambda: report.plot_blankets(model, Atlas.load(cubes((0, 0, 0)))), "atlas"),
    ]:
        with pytest.raises(InputError, match=words):
            call()
    assert (mpl.rcParams["font.size"], mpl.rcParams["axes.spines.top"]) == before


def test_another_template_gives_the_background_and_the_view(model, tmp_path):
    """This brain lies wholly outside MNI space, and at positive x."""
    affine = nib.affines.from_matvec(4 * np.eye(3), [200, 200, 200])
    brain, labels = np.zeros((2, 30, 40, 30), np.uint8)
    brain[2:28, 2:38, 2:28], labels[5:9, 25:29, 10:14], labels[20:24, 5:9, 10:14] = 90, 1, 2
    nib.Nifti1Image(brain, affine).to_filename(template := tmp_path / "infant.nii")
    image = nib.Nifti1Image(labels, affine)
    atlas = Atlas.load(image, {1: "R5", 2: "R6"})
    blankets = report.plot_blankets(model, atlas, template)
    for figure in (blankets, report.plot_cuboids(image, template), report.plot_overlap(image, template)):
        assert painted(figure) and all(200 < x < 320 for _, x, _ in painted(figure))
        assert all(190 < axes.images[0].get_extent()[0] < 210 for axes in figure.axes if axes.images)
    report.write_report(tmp_path, model, {}, atlas=atlas, overlap=image, template=template)
    assert "MNI" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="no template"):
        report.plot_cuboids(image, cubes())


@pytest.fixture(scope="module")
def both_ways():
    """Damage on the left lowers the score, and damage on the right raises it."""
    table = pd.DataFrame(np.random.default_rng(0).random((200, 3)), columns=["left", "right", "F"])
    table["F"] += table["right"] - table["left"]
    return table, Atlas.load(cubes((-52, 8, 12), (52, -60, 20)), {1: "left", 2: "right"})


@pytest.mark.parametrize(("settings", "orange"), [({}, 1), ({"higher_is_better": True}, -1), ({"damage": "low"}, -1)])
def test_harmful_and_protective_effects_differ_in_colour(both_ways, settings, orange):
    table, atlas = both_ways
    figure = report.plot_blankets(BrainBehaviorModel("F", **settings).fit(table), atlas, slices=[12, 20])
    for axes, x, _ in painted(figure):
        red, _, blue, _ = axes.images[1].to_rgba(axes.images[1].get_array().compressed())[0]
        assert np.sign(red - blue) == orange * np.sign(x)
    assert len(painted(figure)) == 2 and "with damage" in figure.axes[-1].get_xlabel()


def test_the_glass_brain_and_the_surface_keep_left_and_right():
    image = cubes((-52, -20, 40))
    figure = report.plot_overlap(image, view="glass")
    left, _, right, _ = (axes for axes in figure.axes if axes.patches and axes.images)
    assert [axes.texts[-1].get_text() for axes in (left, right)] == ["L", "R"]
    assert left.images[0].get_array().count() > 0 == right.images[0].get_array().count()
    figure = report.plot_overlap(image, view="surface")
    figure.draw_without_rendering()
    coloured = [np.ptp(axes.collections[0].get_facecolor()[:, :3], axis=1).max() > 0.1 for axes in figure.axes[:4]]
    assert coloured == [True, True, False, False]
    assert [text.get_text()[0] for text in figure.texts] == [*"LLRR"]


def test_a_view_that_cannot_be_drawn_is_refused():
    for options, words in [({"slices": [500]}, "height"), ({"view": "top"}, "view"), ({"slices": []}, "1 to 12")]:
        with pytest.raises(InputError, match=words):
            report.plot_cuboids(cubes((0, 0, 0)), **options)
    with pytest.raises(InputError, match="MNI"):
        report.plot_cuboids(cubes((0, 0, 0)), cubes((0, 0, 0)), view="glass")
