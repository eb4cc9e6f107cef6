"""What a run holds out stays unseen: in training, in `evaluate`, in transfer and in `refit`."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import ROOT, dense, load, nnlab, record_of, refusal, write_config

NETWORK = [dense(8, "relu"), dense(2, "softmax")]


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 2))
    frame = pl.DataFrame({"a": x[:, 0], "b": x[:, 1], "label": np.where(x.sum(axis=1) > 0, "up", "down")})
    frame.write_csv("table.csv")
    return frame


def train(*overrides, out="run", **recipe):
    config = write_config(NETWORK, {"source": "table.csv"}, {"epochs": 3} | recipe)
    return nnlab("train", config, *overrides, "--out", out, "--json").json


def test_the_latest_rows_are_held_out_whatever_the_files_order(table):
    offsets = np.random.default_rng(1).permutation(200)
    table.with_columns(day=(np.datetime64("2024-01-01") + offsets).astype(str)).write_csv("table.csv")
    splits = load("table.csv", validation=0.1).splits
    found = {name: sorted(offsets[examples.rows]) for name, examples in splits.items()}
    assert found == {"train": [*range(140)], "validation": [*range(140, 160)], "test": [*range(160, 200)]}


@pytest.mark.parametrize("seed", range(4))
def test_a_much_repeated_row_distorts_neither_size_nor_balance(seed):
    x = np.vstack([np.zeros((700, 2)), np.random.default_rng(0).normal(size=(300, 2))])
    pl.DataFrame({"a": x[:, 0], "b": x[:, 1], "label": (np.arange(1000) >= 910).astype(int)}).write_csv("table.csv")
    test = load("table.csv", seed).test
    assert (len(test), test.y.sum()) == (200, 18)


def test_data_seed_decides_the_split_alone(table):
    prints = [
        record_of(train(f"data.seed={split}", f"train.seed={weights}", out=f"{split}{weights}")["run"])
        for split, weights in ((1, 0), (1, 5), (2, 0))
    ]
    assert prints[0]["data_fingerprint"] == prints[1]["data_fingerprint"] != prints[2]["data_fingerprint"]
    assert prints[0]["checksums"]["weights.npz"] != prints[1]["checksums"]["weights.npz"]


def test_evaluate_leaves_out_and_counts_the_training_rows_of_any_file(table):
    own = train()["test"]
    table.reverse().write_csv("reversed.csv")
    for source in ("table.csv", "reversed.csv"):
        found = nnlab("evaluate", "run", source, "--json").json
        assert (found["examples"], found["training_examples"]) == (40, 160)
        assert found["loss"] == pytest.approx(own["loss"])
    assert nnlab("evaluate", "run", "table.csv", "--include-training", "--json").json["examples"] == 200
    table[load("table.csv").train.rows].write_csv("learnt.csv")
    assert "trained on every example" in refusal("evaluate", "run", "learnt.csv")


@pytest.mark.parametrize(("task", "source"), [("regression", "table.csv"), ("images", "digits.npz")])
def test_a_released_run_knows_its_training_rows_too(task, source):
    shutil.copytree(ROOT / "tests/runs/v2", "old")
    found = nnlab("evaluate", f"old/{task}", f"old/{source}", "--json").json
    assert {"train": found["training_examples"], "test": found["examples"]} == record_of(f"old/{task}")["examples"]


def test_transfer_never_tests_on_rows_that_its_source_learnt(table):
    train(out="source")
    train("train.seed=7", "model.transfer={run: source, layers: 1}")
    tested = nnlab("predict", "run", "--test-index", "0-39", "--json").lines
    assert not {line["id"] for line in tested} & set(load("table.csv").train.ids())


def test_refit_trains_the_settled_recipe_on_every_row_and_quotes_its_parent(table):
    parent = train(epochs=6, early_stopping=True, threshold={"recall": 0.9})
    done = nnlab("refit", "run", "--json").json
    record = record_of(done["run"])
    assert (Path(done["run"]), done["test"], done["epochs"]) == (Path("runs/net-refit-1"), None, parent["best_epoch"])
    assert done["estimate"]["metrics"]["test"] == parent["test"]
    assert record["examples"] == {"train": 200}
    threshold = record_of("run")["preprocessing"]["target"]["threshold"]
    assert record["preprocessing"]["target"]["threshold"] == threshold
    assert "Estimated accuracy" in Path(done["run"], "report.html").read_text()
    assert "has no test set" in refusal("evaluate", done["run"])
    assert "all of them already" in refusal("refit", done["run"])
    nnlab("resume", done["run"], "train.epochs=8")
    assert record_of(done["run"])["preprocessing"]["target"]["threshold"] == threshold


def test_refit_takes_in_a_test_file_and_its_new_categories(table):
    table = table.with_columns(shop=np.array(["x", "y"] * 90 + ["z"] * 20))
    table[:150].write_csv("table.csv")
    table[150:].rename({"shop": "SHOP"}).write_csv("later.csv")
    train("data.test=later.csv", "model.expect.params=58")
    record = record_of(nnlab("refit", "run", "--json").json["run"])
    assert (record["examples"], record["params"]) == ({"train": 200}, (5 + 1) * 8 + 18)


def test_refit_fine_tunes_as_long_as_helped_its_parent():
    layers = [dense(3, trainable=False), dense(3)]
    recipe = {"epochs": 2, "fine_tune": {"blocks": 1, "epochs": 3, "learning_rate": 0.01}}
    parent = nnlab("train", write_config(layers, "blobs", recipe), "--json").json
    done = nnlab("refit", parent["run"], "--json").json
    assert (done["epochs"], done["fine_tuned_after"], done["best_epoch"]) == (parent["best_epoch"], 2, None)
    assert record_of(done["run"])["examples"] == {"train": 600}


def test_resume_keeps_the_stored_split(table):
    train(threshold={"recall": 0.9})
    examples = record_of("run")["examples"]
    nnlab("resume", "run", "train.threshold=null")
    assert record_of("run")["examples"] == examples
    assert "cannot change" in refusal("resume", "run", "data.test=0.5")


def test_evaluate_knows_training_rows_that_the_file_held_twice(table):
    pl.concat([table, table]).write_csv("table.csv")
    train()
    table.write_csv("once.csv")
    assert nnlab("evaluate", "run", "once.csv", "--json").json["training_examples"] == 160
