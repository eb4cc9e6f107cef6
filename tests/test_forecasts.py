"""Forecasts come from the past alone, follow a trend, and are scored beside naive ones."""

import ast
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from PIL import Image
from support import dense, load, nnlab, read_csv, refusal, use_export, write_config

import nnlab as package
from nnlab.config.sections import Config
from nnlab.data.dataset import load_dataset
from nnlab.data.readers.sources import read_split
from nnlab.server.app import make_app
from nnlab.workflows.trained import open_trained

WEEK = np.array([0, 3, 1, -2, 6, 12, -9])


def sales(count=700, seed=0):
    """Sales follow a trend, the week, and the offer of five days before."""
    random, day = np.random.default_rng(seed), np.arange(count)
    offer = random.integers(0, 2, count)
    amounts = 100 + 0.5 * day + WEEK[day % 7] + 8 * np.roll(offer, 5) + random.normal(size=count)
    weather = random.choice(["Sun", "Rain"], count)
    return pd.DataFrame(
        {
            "day": pd.date_range("2021-03-01", periods=count),
            "sales": amounts.round(2),
            "offer": offer,
            "weather": weather,
        }
    )


def save(frame, path="sales.csv"):
    frame.to_csv(path, index=False)
    return path


def init(frame, *options, steps=4):
    Path("sales.yaml").unlink(missing_ok=True)
    return nnlab("init", save(frame), "--target", "sales", "--forecast", steps, *options)


def forecast(run, frame):
    return nnlab("predict", run, save(frame, "history.csv"), "--json").lines


def values(lines, key="prediction"):
    return [line[key] for line in lines]


def windows(frame, steps=4, **data):
    return load(save(frame), target="sales", forecast=steps, **data)


@pytest.fixture(scope="module")
def sales_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sales")
    frame = sales().drop([50, 51, 300])
    frame.loc[[80, 640], "sales"] = None
    nnlab("init", save(frame, folder / "sales.csv"), "--target", "sales", "--forecast", 4, "-o", folder / "sales.yaml")
    nnlab("train", folder / "sales.yaml", "train.folds=2", "--out", folder / "run")
    return folder / "run"


def test_the_next_steps_are_dated_and_follow_the_trend_the_season_and_the_offers(sales_run):
    later = sales(1500, seed=1)  # It ends at twice the level that training saw.
    lines = forecast(sales_run, later[:-4])
    assert values(lines, "id") == later["day"][-4:].astype(str).tolist()
    assert values(lines, "step") == [1, 2, 3, 4]
    np.testing.assert_allclose(values(lines), later["sales"][-4:], atol=3.5)
    assert all(line["low"] < line["prediction"] < line["high"] for line in lines)


def test_the_scores_are_those_of_rolling_forecasts(sales_run):
    metrics = nnlab("evaluate", sales_run, "--json").json
    lines = nnlab("predict", sales_run, "--test-index", f"0-{metrics['examples'] - 1}", "--json").lines
    table = pd.DataFrame(lines).dropna(subset="actual")
    known = pd.read_csv(sales_run.parent / "sales.csv", index_col="day", parse_dates=True)["sales"].asfreq("D")
    days = pd.to_datetime(table["time"])
    np.testing.assert_allclose(table["actual"], known[days])
    errors = (table["prediction"] - table["actual"]).abs()
    assert metrics["by_step"] == pytest.approx(errors.groupby(table["step"]).mean().tolist())
    assert metrics["coverage"] == pytest.approx(table["actual"].between(table["low"], table["high"]).mean())
    assert 0.8 < metrics["coverage"] < 0.99
    last = known.ffill()[days - pd.to_timedelta(table["step"], "D")].to_numpy()
    last_week = known.fillna(known.shift(7)).shift(7)[days].to_numpy()
    expected = [np.abs(naive - table["actual"]).mean() for naive in (last, last_week)]
    assert values(metrics["naive"], "mae") == pytest.approx(expected)
    assert metrics["interval"][0] < metrics["mae"] == pytest.approx(errors.mean())
    assert max(metrics["mae"], metrics["linear"]["mae"]) < min(expected) / 3


def test_nothing_after_the_origin_changes_a_forecast(sales_run):
    predictor, frame = open_trained(sales_run), sales(200)
    frame.loc[118:121, ["sales", "offer"]] = None  # Interpolating would fill these from the future.
    changed = frame.copy()
    changed.loc[121:, ["sales", "offer", "weather"]] = [12345.0, 7, "Snow"]

    def from_day_120(table):
        examples = predictor.preprocessor.transform(read_split(save(table), predictor.request(True), "test"))
        predictions = predictor.predict([examples.subset(np.flatnonzero(examples.rows == 120))])
        return np.concatenate([predictions.outputs, *predictions.bounds])

    np.testing.assert_array_equal(from_day_120(changed), from_day_120(frame))
    cut_off = forecast(sales_run, frame[:121])
    np.testing.assert_allclose([values(cut_off, key) for key in ("prediction", "low", "high")], from_day_120(frame))
    assert cut_off[0]["notes"] == [
        '"offer" is missing, and never was in training, so it is treated as its training mean.',
        '"sales" is missing at 3 of the last 28 steps.',
    ]


def test_no_training_target_lies_in_a_held_out_period():
    frame = pd.concat([sales(400).assign(shop="a"), sales(400)[90:350].assign(shop="b")])
    data = {"source": save(frame), "target": "sales", "forecast": 10, "group": "shop"}

    def target_days(examples):
        return {day + step for day in examples.times[examples.rows] for step in range(10)}

    for folds in (1, 3):
        dataset = load_dataset(
            Config.model_validate({"data": data, "model": {"layers": [dense(10)]}, "train": {"folds": folds}})
        )
        for member in map(dataset.of_member, range(folds)):
            train, validation, test = map(target_days, member.splits.values())
            assert max(train) + 1 == min(validation)
            assert max(validation) < min(test)


def test_held_out_values_decide_nothing():
    frame, changed = sales(), sales()
    changed.loc[600:, ["sales", "offer"]] *= 3
    one, other = windows(frame), windows(changed)
    assert one.preprocessor == other.preprocessor
    np.testing.assert_array_equal(one.train.x(slice(None)), other.train.x(slice(None)))


def test_every_interface_gives_one_forecast(sales_run):
    frame = sales(90, seed=2).drop([70, 85]).sample(frac=1, random_state=0)
    frame.loc[80, "sales"] = None
    result = nnlab("predict", sales_run, save(frame, "history.csv"), "--json", "--plot", "f.png", "-o", "f.csv")
    assert "are not in order of time" in result.err
    assert "2 steps with no row and 1 missing value" in result.err
    assert Image.open("f.png").width > 500
    client = TestClient(make_app(open_trained(sales_run)), "http://localhost")
    bodies = [
        {"json": read_csv("history.csv")},
        {"content": Path("history.csv").read_bytes(), "headers": {"content-type": "text/csv"}},
    ]
    found = [
        values(forecast(sales_run, frame.sort_index())),
        list(map(float, values(read_csv("f.csv")))),
        package.load(sales_run).predict(frame)["prediction"],
        *(values(client.post("/predict", **body).json()["predictions"]) for body in bodies),
    ]
    np.testing.assert_allclose(found, [values(result.lines)] * len(found))
    save(frame, "history.csv")
    printed = ast.literal_eval(use_export(nnlab("export", sales_run).out)[0])
    assert printed == pytest.approx({line["id"]: line["prediction"] for line in result.lines})


def test_explain_finds_the_column_that_foretells(sales_run):
    importance = nnlab("explain", sales_run, "--json").json["importance"]
    assert importance["offer"] > 20 * abs(importance["weather"])
    row = nnlab("explain", sales_run, save(sales(90)), "--json").json
    assert row["typical"] + sum(row["effects"].values()) == pytest.approx(row["prediction"])


@pytest.mark.slow
def test_refit_resume_tune_and_evaluate(sales_run):
    run = shutil.copytree(sales_run, "run")
    metrics = nnlab("evaluate", run, sales_run.parent / "sales.csv", "--json").json
    assert metrics["mae"] == pytest.approx(nnlab("evaluate", run, "--json").json["mae"])
    assert "low" in forecast(nnlab("refit", run, "--json").json["run"], sales(90))[0]
    assert nnlab("resume", run, "train.epochs=110", "--json").json["epochs"] == 110
    assert nnlab("tune", run, "train.epochs=3", "--trials", "2", "--json").json["trials"] == 2


@pytest.mark.parametrize(
    "first", [{"type": "Conv1D", "filters": 8, "kernel_size": 7}, {"type": "GRU", "units": 16}], ids=["Conv1D", "GRU"]
)
def test_own_layers_take_the_same_windows(first):
    data = {"source": save(sales(400)), "target": "sales", "forecast": {"steps": 4, "window": 14}}
    recipe = {"epochs": 25, "optimizer": {"type": "Adam", "learning_rate": 0.01}, "schedule": "cosine"}
    test = nnlab("train", write_config([first, "Flatten", dense(4)], data, recipe), "--out", "run", "--json").json[
        "test"
    ]
    assert test["mae"] < 0.7 * test["baseline"]["mae"]
    expected = values(forecast("run", sales(60)))
    assert list(ast.literal_eval(use_export(nnlab("export", "run").out)[0]).values()) == pytest.approx(expected)
    assert "Set units: 4" in refusal("train", write_config([first, "Flatten", dense(1)], data))


def test_several_series_of_any_size_share_a_network():
    frame = pd.concat(
        [
            sales(300, seed).assign(Shop=name, sales=lambda own, size=size: own["sales"] * size)
            for seed, (name, size) in enumerate({"Big": 1000, "Small": 0.1}.items())
        ]
    )
    assert 'If each "Shop" is a series of its own, add --group Shop' in refusal(
        "init", save(frame), "--target", "sales", "--forecast", 4
    )
    init(frame, "--group", "shop")
    nnlab("train", "sales.yaml", "train.folds=1", "--out", "run")
    lines = forecast("run", frame.drop(range(296, 300)))
    assert values(lines, "series") == ["Big"] * 4 + ["Small"] * 4
    np.testing.assert_allclose(
        values(lines), frame.loc[range(296, 300)].sort_values(["Shop", "day"])["sales"], rtol=0.03
    )
    assert list(ast.literal_eval(use_export(nnlab("export", "run").out)[0]).values()) == pytest.approx(
        values(lines)[4:]
    )


@pytest.mark.parametrize(
    ("times", "season", "step", "next_time"),
    [
        (pd.date_range("2024-01-01", periods=500, freq="h"), 24, "1 hour", "2024-01-21 20:00:00"),
        (pd.date_range("2024-01-01", periods=500, freq="15min"), 96, "15 minutes", "2024-01-06 05:00:00"),
        (pd.bdate_range("2024-01-01", periods=200), 5, "1 weekday", "2024-10-07"),
        (pd.date_range("2018-01-07", periods=300, freq="W"), 52, "1 week", "2023-10-08"),
        (pd.date_range("2010-01-31", periods=121, freq="ME"), 12, "1 month", "2020-02-29"),
        (pd.date_range("2010-01", periods=120, freq="MS").strftime("%Y-%m"), 12, "1 month", "2020-01-01"),
        (pd.date_range("2010-01", periods=120, freq="MS").strftime("%b %Y"), 12, "1 month", "2020-01-01"),
        (pd.period_range("2000Q1", periods=81, freq="Q").astype(str), 4, "3 months", "2020-04-01"),
        (np.arange(1800, 2000), 11, "1", "2000"),
        (1_700_000_000 + 3600 * np.arange(300), 24, "1 hour", "2023-11-27 10:13:20"),
    ],
    ids=["hours", "minutes", "weekdays", "weeks", "ends", "months", "named", "quarters", "years", "Unix"],
)
def test_the_frequency_and_the_season_are_found(times, season, step, next_time):
    place = np.arange(len(times))
    amounts = np.sin(2 * np.pi * place / season) + place / 50 + np.random.default_rng(0).normal(0, 0.1, len(times))
    dataset = windows(pd.DataFrame({"time": times, "sales": amounts}).drop(17), steps=2)
    encoder, history = dataset.preprocessor.inputs, dataset.test.store.history
    assert (encoder.frequency.name, encoder.forecast.season) == (step, season)
    assert np.flatnonzero(np.isnan(history.values)).tolist() == [17]
    assert history.labels(len(history) - 1, np.array([1])) == [next_time]


@pytest.mark.parametrize("names", [("year", "month", "day", "hour"), ("date", "hour"), ("date", "time")])
def test_a_time_may_be_spread_over_columns(names):
    times = pd.date_range("2023-12-20", periods=600, freq="h")
    frame = pd.DataFrame({name: getattr(times, name) for name in names}).assign(sales=sales(600)["sales"])
    history = windows(frame).test.store.history
    assert (len(history), history.name_of(599)) == (600, "2024-01-13 23:00:00")


def test_a_random_walk_has_no_season_and_the_run_says_if_a_naive_forecast_wins():
    walk = sales(300)[["day"]].assign(sales=np.random.default_rng(0).normal(size=300).cumsum())
    assert "with no short repeating pattern" in init(walk).out
    walk.loc[220:, "sales"] = 1.5
    init(walk)
    assert (
        "A naive forecast wins: simply repeating the last value" in nnlab("train", "sales.yaml", "train.epochs=5").out
    )


def test_what_cannot_be_forecast_is_refused_with_the_cause(sales_run):
    def refused(frame, *options):
        return refusal("init", save(frame), "--target", "sales", "--forecast", 4, *options)

    frame = sales(100)
    message = refused(pd.concat([frame, frame[5:6]]))
    assert "sales.csv row 7 and sales.csv row 102 are both at 2021-03-06" in message
    assert "Name it with --time" in refused(frame.drop(columns="day"))
    assert "is too short to forecast 4 steps" in refused(frame[:20])
    assert "between sales.csv row 100 and sales.csv row 101" in refused(
        frame.replace({frame["day"][99]: pd.Timestamp("2201-06-08")})
    )
    assert "needs the last 28 steps" in refusal("predict", sales_run, save(frame[:20]))
    assert "has steps of 1 week, but the model's are 1 day" in refusal("predict", sales_run, save(sales()[::7]))
    assert "needs a history" in refusal("predict", sales_run, "--input", "1,2")
    assert windows(frame.drop(columns="day"), time="none").test.store.history.name_of(99) == "100"
