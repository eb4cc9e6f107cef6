"""Each rule that finds a time, a subject, a leak or an id, on tables where the right answer is known."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import datasets
from support import nnlab

from nnlab.data.inspection import ids, leaks
from nnlab.data.inspection.sample import Column

ROWS = 600


@pytest.fixture
def random():
    return np.random.default_rng(0)


def inspected(columns, *options, order=None):
    frame = pl.DataFrame(columns)
    (frame if order is None else frame[order]).write_csv("table.csv")
    Path("table.yaml").unlink(missing_ok=True)
    return nnlab("init", "table.csv", "--target", "y", *options, "--json").json


def days(first, offsets):
    return (np.datetime64(first) + offsets).astype(str)


def amounts(values):
    return Column("column", np.asarray(values, float))


def categories(values):
    return Column("column", np.asarray(values, float), is_ordered=False)


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_date_of_events_splits_by_time(random, is_shuffled):
    table = {"sold": days("2021-03-01", np.arange(ROWS)), "x": random.normal(size=ROWS), "y": random.normal(size=ROWS)}
    order = random.permutation(ROWS) if is_shuffled else None
    assert inspected(table, order=order)["split"] == {"by": "time", "column": "sold"}
    assert inspected(table, "--time", "none")["split"] == {"by": "random", "column": None}


@pytest.mark.parametrize("name", ["birthday", "DateOfBirth", "when"])
def test_a_date_that_only_describes_its_row_does_not(random, name):
    born = days("1940-01-01", random.integers(0, 22_000, ROWS))
    assert inspected({name: born, "y": random.normal(size=ROWS)})["split"]["by"] == "random"


@pytest.mark.parametrize(("growth", "left_out"), [(0, {"year", "day"}), (2, {"day"})])
def test_the_parts_of_a_date_split_by_time_and_a_year_stays_only_as_a_real_trend(random, growth, left_out):
    dates = pl.date_range(pl.date(2020, 1, 1), pl.date(2021, 12, 31), eager=True).dt
    table = {"year": dates.year(), "month": dates.month(), "day": dates.day(), "x": random.normal(size=731)}
    found = inspected(table | {"y": random.normal(size=731) + growth * dates.year().to_numpy()})
    assert found["split"] == {"by": "time", "column": ["year", "month", "day"]}
    assert set(found["left_out"]) == left_out


def patients(random, spell):
    who = np.repeat(np.arange(100), 10)
    features = random.normal(size=(100, 4))[who] + 0.05 * random.normal(size=(1000, 4))
    labels = random.choice(["ill", "well"], 100)[who]
    return {"k": [spell(one) for one in who]} | {f"x{i}": features[:, i] for i in range(4)} | {"y": labels}


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize("spell", [int, lambda n: int(n * 7919 % 1009), lambda n: f"P-{n:03}"])
def test_a_subject_is_found_from_its_values(random, spell, is_shuffled):
    found = inspected(patients(random, spell), order=random.permutation(1000) if is_shuffled else None)
    assert found["split"] == {"by": "group", "column": "k"}
    assert list(found["left_out"]) == ["k"]


def test_coin_tosses_by_patient_score_no_better_than_chance_in_a_hand_written_config(random):
    pl.DataFrame(patients(random, int)).sample(fraction=1, shuffle=True, seed=0).write_csv("table.csv")
    Path("net.yaml").write_text(
        "data: {source: table.csv, target: y}\n"
        "model: {layers: [{type: Dense, units: 128, activation: relu}, {type: Dense, units: 2}]}\n"
        "train: {epochs: 60, optimizer: {type: Adam, learning_rate: 0.02}}"
    )
    result = nnlab("train", "net.yaml", "--json")
    low, high = result.json["test"]["interval"]
    assert low < 0.5 < high < 0.9
    assert '"k" belong to one subject' in result.err
    assert nnlab("train", "net.yaml", "data.group=none", "--json").json["test"]["accuracy"] > 0.9


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_the_classic_tables_raise_no_alarm(name):
    loaded = getattr(datasets, f"load_{name}")()
    found = inspected(dict(zip(loaded.feature_names, loaded.data.T, strict=True)) | {"y": loaded.target})
    assert found["split"]["by"] == "random"
    assert set(found["left_out"].values()) <= {"it is the same in every row"}


def test_a_relabelling_is_a_leak_and_a_very_good_column_is_not(random):
    target = random.integers(0, 3, ROWS)
    assert leaks.relabelling(categories((target + 1) % 3), categories(target))
    assert not leaks.relabelling(categories(np.append((target[:6] + 1) % 3, target[6:])), categories(target))


def test_a_column_that_is_filled_in_for_one_answer_is_a_leak(random):
    target, values = random.integers(0, 2, ROWS), random.normal(size=ROWS)
    assert leaks.telling_gaps(amounts(np.where(target, values, np.nan)), categories(target))
    assert not leaks.telling_gaps(amounts(np.where(values > 0, values, np.nan)), categories(target))


def test_a_monotone_function_is_a_leak_and_a_close_measurement_is_not(random):
    price = random.lognormal(size=ROWS)
    for leak in (np.log(price), -1.2 * price, np.digitize(price, [0.5, 1, 2])):
        assert leaks.function_of_target(amounts(leak), amounts(price))
    assert not leaks.function_of_target(amounts(price + 0.02 * random.normal(size=ROWS)), amounts(price))


@pytest.mark.parametrize("combine", [np.add, np.subtract, np.multiply, np.divide])
def test_the_targets_exact_parts_are_left_out_unless_they_are_all_there_is(random, combine):
    a, b, other = random.uniform(1, 9, (3, ROWS))
    assert set(inspected({"a": a, "other": other, "b": b, "y": combine(a, b)})["left_out"]) == {"a", "b"}
    assert inspected({"a": a, "b": b, "y": combine(a, b)})["left_out"] == {}
    assert inspected({"a": a, "other": other, "b": b, "y": combine(a, b) + 0.1 * other**2})["left_out"] == {}


def test_one_hot_copies_are_a_leak_and_one_telling_flag_is_not(random):
    target = random.integers(0, 4, ROWS)
    flags = [Column(f"is_{code}", (target == code).astype(float)) for code in range(4)]
    assert set(leaks.one_hot_copy(flags, categories(target))) == {"is_0", "is_1", "is_2", "is_3"}
    assert leaks.one_hot_copy(flags[:1], categories(target)) == {}


def test_counters_and_serial_numbers_are_ids_and_measurements_are_not(random):
    assert ids.counter(amounts(np.arange(1000, 1000 + ROWS)), None)
    assert ids.serial_number(amounts(random.permutation(ROWS) + 50), None)
    assert ids.serial_number(amounts(500_000 + np.cumsum(random.integers(1, 60, ROWS))), None)
    assert ids.serial_number(amounts(random.integers(5 * 10**8, 9 * 10**8, ROWS)), None)
    for measurement in (random.lognormal(12, 0.5, ROWS).round(), random.integers(18, 90, ROWS)):
        assert not any(rule(amounts(measurement), categories(random.integers(0, 2, ROWS))) for rule in ids.ID_RULES)


def test_values_that_differ_only_by_rounding_are_a_constant(random):
    table = {"c": random.choice([0.3, 0.1 + 0.2], ROWS), "x": random.normal(size=ROWS), "y": random.normal(size=ROWS)}
    assert inspected(table)["left_out"] == {"c": "it is the same in every row"}


def test_a_panel_has_subjects_even_where_time_explains_most_of_the_target(random):
    chick, age = np.repeat(np.arange(40), 10), np.tile(np.arange(10), 40)
    table = {"chick": chick, "age": age, "y": 10 * age + random.normal(size=40)[chick] + random.normal(size=400)}
    assert inspected(table | {"diet": chick % 4})["split"] == {"by": "group", "column": "chick"}
    assert inspected(table)["split"]["by"] == "random"  # This could as well be a grid of two settings.


def test_visits_within_patients_are_split_by_patient(random):
    table = patients(random, lambda n: f"P{n}")
    found = inspected(table | {"visit_id": np.arange(1000) // 2})
    assert (found["split"]["column"], set(found["left_out"])) == ("k", {"k", "visit_id"})


@pytest.mark.parametrize("sizes", [[50] * 8, [10] * 90 + [400]], ids=["few", "one huge"])
def test_plain_evidence_of_subjects_needs_neither_many_nor_small_ones(random, sizes):
    who = np.repeat(random.permutation(len(sizes)), sizes)
    x = random.normal(size=(len(sizes), 3))[who] + 0.05 * random.normal(size=(len(who), 3))
    assert inspected({"k": who, "a": x[:, 0], "b": x[:, 1], "c": x[:, 2], "y": who % 2})["split"]["by"] == "group"


@pytest.mark.parametrize(("name", "levels"), [("city", 30), ("hour", 24), ("subject", 8), ("household", 7)])
def test_a_strong_category_that_will_recur_is_no_subject(random, name, levels):
    codes = random.integers(0, levels, ROWS)
    y = random.normal(size=levels)[codes] + 0.1 * random.normal(size=ROWS)
    found = inspected({name: codes, "x": random.normal(size=ROWS), "y": y})
    assert (found["split"]["by"], found["left_out"]) == ("random", {})


def test_a_file_that_holds_its_rows_twice_has_no_subjects_and_still_has_its_counter(random):
    table = {"n": np.arange(ROWS), "a": random.normal(size=ROWS), "b": random.normal(size=ROWS)}
    found = inspected(table | {"y": random.normal(size=ROWS)}, order=np.tile(np.arange(ROWS), 2))
    assert (found["split"]["by"], list(found["left_out"])) == ("random", ["n"])


def test_of_two_dates_the_one_that_the_target_follows_is_the_time(random):
    joined, ordered = random.integers(0, 900, (2, ROWS))
    table = {"signup": days("2019-01-01", joined), "bought": days("2022-01-01", ordered)}
    assert inspected(table | {"y": ordered + random.normal(0, 30, ROWS)})["split"]["column"] == "bought"


def test_a_number_that_rises_down_a_file_sorted_by_class_is_an_id(random):
    parcels = 100_000 + np.cumsum(random.integers(1, 2000, ROWS))
    assert ids.file_order(amounts(parcels), categories(np.arange(ROWS) // 200))
    assert not ids.file_order(amounts(parcels), categories(np.arange(ROWS) % 3))


def test_a_dose_that_nearly_fixes_the_target_is_no_band_of_it(random):
    dose = np.arange(ROWS) % 10
    target = amounts(10 * dose + random.normal(size=ROWS))
    assert not leaks.function_of_target(amounts(dose), target)
    prices = amounts(random.lognormal(12, 0.5, ROWS))
    assert leaks.function_of_target(amounts(prices.values // 50_000), prices)


def test_popular_sizes_of_a_product_are_no_subjects(random):
    shares = 1 / np.arange(1, 61) ** 1.1
    model = random.choice(60, 4000, p=random.permutation(shares / shares.sum()))
    table = {name: (random.normal(size=60)[model] + 1.2 * random.normal(size=4000)).round() for name in "abc"}
    price = random.normal(size=60)[model] + random.normal(size=4000)
    assert inspected(table | {"disk": 80 + 20 * model, "y": price})["split"]["by"] == "random"
