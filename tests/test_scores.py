"""Intervals, the linear model, comparisons, true probabilities and wild values."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import datasets, linear_model
from support import dense, load, nnlab, probabilities, read_csv, use_export, write_config

from nnlab.intervals import accuracy_interval, design_effect, paired_verdict, r2_interval, student_t, time_blocks
from nnlab.preprocessing.outliers import are_wild
from nnlab.report.wording import format_metrics
from nnlab.scoring.linear import LinearModel
from nnlab.workflows.trained import open_trained

TRIALS = 600


@pytest.mark.parametrize("freedom", [1, 2, 3, 5, 9, 40, 5000])
def test_the_t_quantile_is_scipys(freedom):
    assert student_t(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=2e-3)


@pytest.mark.parametrize(("right", "count"), [(0, 10), (27, 30), (30, 30), (9100, 10_000)])
def test_independent_examples_get_wilsons_interval(right, count):
    expected = stats.binomtest(right, count).proportion_ci(method="wilson")
    assert accuracy_interval(1.0 * (np.arange(count) < right), np.arange(count)) == pytest.approx(expected, abs=1e-6)


def noise_and_clusters(kind, random):
    """Returns standard normal values that are independent, alike within a subject, or alike in time."""
    if kind == "subjects":
        clusters = np.repeat(np.arange(25), 8)
        return 0.8 * random.normal(size=25)[clusters] + 0.6 * random.normal(size=200), clusters
    if kind == "time":
        return np.convolve(random.normal(size=1009), np.full(10, 10**-0.5), "valid"), time_blocks(np.arange(1000))
    return random.normal(size=200), np.arange(200)


@pytest.mark.parametrize("kind", ["rows", "subjects", "time"])
def test_intervals_cover_the_true_figure_and_equal_models_tie(kind):
    random, covered = np.random.default_rng(0), np.zeros(3)
    for _ in range(TRIALS):
        (signal, clusters), (error, _) = noise_and_clusters(kind, random), noise_and_clusters(kind, random)
        low, high = accuracy_interval(1.0 * (error < stats.norm.ppf(0.8)), clusters)
        least, most = r2_interval(2 * signal[:, None], (2 * signal + error)[:, None], clusters)
        is_tie = paired_verdict(1.0 * (signal < 1), 1.0 * (error < 1), clusters) == "tie"
        covered += low <= 0.8 <= high, least <= 4 / 5 <= most, is_tie
    assert covered / TRIALS == pytest.approx([0.95] * 3, abs=0.03)


@pytest.mark.parametrize(
    ("accuracy", "interval", "text"),
    [
        (0.93333, [0.78676, 0.98152], "93% (95% interval 79% to 98%)"),
        (0.9123, [0.90659, 0.91769], "91.2% (95% interval 90.7% to 91.8%)"),
        (0.995, [0.97223, 0.99912], "99.5% (95% interval 97.2% to 99.9%)"),
    ],
)
def test_a_score_has_no_more_digits_than_its_interval_supports(accuracy, interval, text):
    assert format_metrics({"accuracy": accuracy, "interval": interval}) == f"accuracy {text}"


def write_table(x, y):
    pl.DataFrame({f"x{index}": column for index, column in enumerate(x.T)} | {"label": y}).write_csv("table.csv")


def train(layers, *overrides, out="run", **recipe):
    config = write_config(layers, {"source": "table.csv", "time": "none", "group": "none"}, {"epochs": 1} | recipe)
    return nnlab("train", config, *overrides, "--out", out, "--json")


def wide_table(return_X_y):
    return datasets.make_regression(50, 120, noise=5, random_state=0)


@pytest.mark.parametrize(
    ("loader", "units", "theirs"),
    [
        (datasets.load_wine, 3, linear_model.LogisticRegression(tol=1e-8, max_iter=5000)),
        (datasets.load_diabetes, 1, linear_model.Ridge()),
        (wide_table, 1, linear_model.Ridge()),
    ],
)
def test_the_linear_model_is_scikit_learns(loader, units, theirs):
    write_table(*loader(return_X_y=True))
    found = train([dense(units)]).json["test"]["linear"]
    predictor = open_trained("run")
    training, test = predictor.dataset.train, predictor.dataset.test
    theirs.fit(training.x(slice(None)), training.y.ravel())
    assert found[predictor.head.headline] == pytest.approx(theirs.score(test.x(slice(None)), test.y.ravel()), abs=2e-3)
    assert nnlab("evaluate", "run", "--json").json["linear"] == found
    if units > 1:
        logits = LinearModel.fit(predictor.preprocessor, predictor.head, training).logits(predictor.preprocessor, test)
        expected = theirs.predict_proba(test.x(slice(None)))
        np.testing.assert_allclose(predictor.head.outputs(logits), expected, atol=0.02)


@pytest.mark.slow
def test_verdicts_tell_a_real_difference_from_noise():
    x = np.random.default_rng(0).normal(size=(600, 2))
    write_table(x, np.where(x.prod(axis=1) > 0, "same", "differ"))
    recipe = {"epochs": 30, "optimizer": {"type": "Adam", "learning_rate": 0.02}}
    network = [dense(16, "relu"), dense(2)]
    assert train(network, **recipe).json["test"]["linear"]["network_is"] == "better"
    train(network, "data.seed=0", "train.seed=1", out="twin", **recipe)
    train([dense(2)], out="flat", **recipe)
    train(network, "train.seed=1", out="apart")
    compared = ("report", "run", "twin", "flat", "apart")
    assert [line["against_first"] for line in nnlab(*compared, "--json").lines] == [None, "tie", "worse", None]
    assert "flat is worse than run on their test examples, by more than chance would explain" in nnlab(*compared).out


def test_a_near_perfect_score_names_its_column():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(500, 3)), random.integers(0, 2, 500)
    x[:, 1] += 20 * y
    write_table(x, y)
    done = train([dense(2)], epochs=20, optimizer={"type": "Adam", "learning_rate": 0.05}).json
    assert (done["test"]["accuracy"], done["decisive_column"]) == (1, "x1")
    assert 'rests mostly on the column "x1"' in nnlab("report", "run").out


@pytest.mark.parametrize("last", [dense(2, "softmax"), dense(1, "sigmoid")])
def test_class_weights_sway_the_answers_and_leave_the_probabilities_true(last):
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, 1))
    chance = 1 / (1 + np.exp(2 - x[:, 0]))
    write_table(x, 1 * (random.random(3000) < chance))
    recipe = {"epochs": 10, "schedule": "cosine", "optimizer": {"type": "Adam", "learning_rate": 0.05}}
    train([last], class_weight="balanced", **recipe)
    predicted = nnlab("predict", "run", "table.csv", "--json")
    np.testing.assert_allclose(probabilities(predicted)[:, 1], chance, atol=0.08)
    answers = np.array([line["prediction"] for line in predicted.lines])
    assert (answers == "1").tolist() == (probabilities(predicted)[:, 1] > load("table.csv").train.y.mean()).tolist()
    usage = nnlab("export", "run", "-o", "model.onnx").out
    assert use_export(usage, {"x0": 1.0})[0] == "1"  # Its true probability is 27%.


def test_a_threshold_reports_its_test_recall_and_precision():
    write_table(*datasets.load_breast_cancer(return_X_y=True))
    test = train([dense(2)], threshold={"recall": 0.9, "positive": "0"}).json["test"]
    (hits, misses), (false_alarms, _) = nnlab("evaluate", "run", "--json").json["confusion_matrix"]
    assert (test["recall"], test["precision"]) == (hits / (hits + misses), hits / (hits + false_alarms))


def test_a_long_tail_is_not_wild_and_a_slip_is():
    incomes = np.random.default_rng(0).lognormal(10, 1.2, 2000)
    assert not are_wild(incomes).any()
    assert not are_wild(np.append(np.arange(588) % 50, 5000 + 80 * np.arange(12))).any()  # This is a real cluster.
    assert np.flatnonzero(are_wild(np.append(np.arange(500) % 70 + 18, [999_999, -9999]))).tolist() == [500, 501]


@pytest.fixture
def ages():
    random = np.random.default_rng(0)
    x = np.column_stack([random.integers(20, 81, 500), random.normal(size=500)])
    return x, 3 * x[:, 0] + random.normal(size=500)


@pytest.mark.parametrize("is_target", [False, True])
def test_one_absurd_cell_is_named_and_does_not_ruin_training(ages, is_target):
    x, y = ages
    write_table(x, y)
    row = load("table.csv").train.rows[0]
    (y if is_target else x[:, 0])[row] = 999_999
    write_table(x, y)
    result = train([dense(1)], epochs=20, optimizer={"type": "Adam", "learning_rate": 0.03})
    assert result.json["test"]["r2"] > 0.99
    assert "extreme outlier" in result.err
    assert f"table.csv row {row + 2}" in result.err


def test_a_row_far_outside_training_has_a_note_and_a_bounded_effect(ages):
    write_table(*ages)
    train([dense(1)], epochs=20, optimizer={"type": "Adam", "learning_rate": 0.03})
    Path("new.csv").write_text("x0,x1\n85,0\n300,0\n999999,0\n")
    lines = nnlab("predict", "run", "new.csv", "-o", "out.csv", "--json").lines
    assert [line["prediction"] for line in lines] == pytest.approx([3 * 85, 3 * 110, 3 * 50], abs=8)
    assert [line["notes"] for line in lines] == [
        [],
        ['"x0" is 300, far outside the 20 to 80 of training, so it is treated as 110.'],
        ['"x0" is 999999, far outside the 20 to 80 of training, so it is treated as its training mean.'],
    ]
    assert [row["notes"] for row in read_csv("out.csv")] == [" ".join(line["notes"]) for line in lines]
    usage = nnlab("export", "run", "-o", "model.onnx").out
    for age, line in zip((300, 999_999), lines[1:], strict=True):
        assert use_export(usage, {"x0": age, "x1": 0})[1] == pytest.approx([line["prediction"]], 1e-5)


def test_a_trend_is_held_and_part_of_a_year_gives_no_season():
    days = np.arange(150)
    dates = (np.datetime64("2024-01-01") + days).astype(str)
    pl.DataFrame({"date": dates, "label": days + np.random.default_rng(0).normal(0, 9, 150)}).write_csv("table.csv")
    nnlab("train", write_config([dense(1)], {"source": "table.csv"}, {"epochs": 2}), "--out", "run")
    Path("mondays.csv").write_text("date\n2024-07-01\n2024-12-02\n2031-01-06\n")
    lines = nnlab("predict", "run", "mondays.csv", "--json").lines
    assert [line["prediction"] for line in lines] == pytest.approx([lines[0]["prediction"]] * 3)


def test_rows_that_share_their_subjects_target_count_as_one():
    groups, random = np.repeat(np.arange(300), 10), np.random.default_rng(0)
    assert design_effect(groups % 3, groups) == 10
    half_shared = random.normal(size=300)[groups] + random.normal(size=3000)
    assert design_effect(half_shared[:, None], groups) == pytest.approx(1 + 9 * 0.5, abs=0.4)


def test_the_linear_model_is_ridge_regression_on_many_alike_columns_too():
    random = np.random.default_rng(0)
    x = random.normal(size=(250, 1)) + random.normal(0, 0.03, (250, 400))
    y = x[:, 0] + random.normal(0, 0.1, 250)
    np.savez("wide.npz", x_train=x[:200], y_train=y[:200], x_test=x[200:], y_test=y[200:])
    linear = nnlab("train", write_config([dense(1)], "wide.npz", {"epochs": 1}), "--json").json["test"]["linear"]
    scaled = (x - x[:200].mean(axis=0)) / x[:200].std(axis=0)
    ridge = linear_model.Ridge().fit(scaled[:200], y[:200])
    assert linear["r2"] == pytest.approx(ridge.score(scaled[200:], y[200:]), abs=1e-3)


@pytest.mark.parametrize(
    ("wins", "losses"), [(4, 0), (5, 0), (6, 0), (7, 1), (9, 1), (14, 6), (17, 5), (60, 40), (62, 38)]
)
def test_a_verdict_on_right_answers_agrees_with_the_exact_sign_test(wins, losses):
    ours, theirs = np.ones((2, 1000))
    theirs[:wins], ours[wins : wins + losses] = 0, 0
    is_significant = stats.binomtest(wins, wins + losses).pvalue < 0.05
    assert paired_verdict(ours, theirs, np.arange(1000)) == ("better" if is_significant else "tie")
