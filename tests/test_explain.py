"""`explain` and `audit` are tried on made-up data, whose causes and wrong labels are known."""

import contextlib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import dense, nnlab, refusal, write_config

ROWS = 3000


@pytest.fixture(scope="module")
def causes(tmp_path_factory):
    """The run comes from `init` and `train`. Neither factor of the product says anything alone."""
    random = np.random.default_rng(0)
    table = pl.DataFrame(random.normal(size=(ROWS, 6)), ["slope", "left", "right", "noise1", "noise2", "noise3"])
    table = table.with_columns(
        site=random.choice(["<b>n</b>", "e", "s"], ROWS), noise4=random.choice(list("pqr"), ROWS)
    )
    signal = 2 * pl.col("slope") + pl.col("left") * pl.col("right") + 2 * (pl.col("site") == "e")
    with contextlib.chdir(tmp_path_factory.mktemp("causes")):
        table.with_columns(y=signal + random.normal(0, 0.3, ROWS)).write_csv("t.csv")
        nnlab("init", "t.csv", "--target", "y")
        nnlab("train", "t.yaml", "train.folds=2", "--out", "run")
        return Path("run").resolve()


def test_true_causes_lead_with_their_true_importance_and_noise_has_none(causes):
    found = nnlab("explain", causes, "--json").json
    # Shuffling a term adds twice its variance to the squared error.
    variances = {"slope": 4, "left": 1, "right": 1, "site": 8 / 9}
    total = 4 + 1 + 8 / 9 + 0.09
    assert set(list(found["importance"])[:4]) == set(variances)
    for name, value in found["importance"].items():
        assert value == pytest.approx(2 * variances.get(name, 0) / total, rel=0.25, abs=0.003)
        assert found["interval"][name][0] <= value <= found["interval"][name][1]
    slope = found["dependence"]["slope"]
    assert np.polyfit(np.array(slope["values"], float), slope["means"], 1)[0] == pytest.approx(2, 0.05)
    assert 'As "slope" grows, the predicted y rises' in nnlab("explain", causes).out

    page = (causes / "report.html").read_text("utf-8")
    assert page.index("depends most on &#34;slope&#34;") < page.index("The network</h2>")
    assert "<b>n</b>" not in page


def test_a_rows_reasons_add_up_and_follow_its_values(causes):
    row = "slope=-1.5,left=1,right=1,noise1=2,noise2=0,noise3=0,site=e,noise4=p"
    line = nnlab("explain", causes, "--input", row, "--json").json
    assert line["typical"] + sum(line["effects"].values()) == pytest.approx(line["prediction"], abs=1e-4)
    expected = dict.fromkeys(line["effects"], 0) | {"slope": -3, "left": 0.5, "right": 0.5, "site": 4 / 3}
    assert line["effects"] == pytest.approx(expected, abs=0.35)


@pytest.mark.slow
def test_audit_finds_flipped_labels():
    random = np.random.default_rng(0)
    x, is_flipped = random.normal(size=(2000, 5)), random.random(2000) < 0.05
    label = (x[:, 0] + x[:, 1] ** 2 > 1) != is_flipped
    pl.DataFrame(x, list("abcde")).with_columns(label=np.where(label, "up", "down")).write_csv("t.csv")
    nnlab("init", "t.csv")
    nnlab("train", "t.yaml", "--out", "run")
    suspects = nnlab("audit", "run", "--json").lines[:50]
    rows = [int(one["id"]) - 1 for one in suspects]
    assert is_flipped[rows].sum() >= 45
    assert [one["label"] == "up" for one in suspects] == label[rows].tolist()
    assert all(one["prediction"] != one["label"] and one["confidence"] > 0.5 for one in suspects)
    assert f"<th>{rows[0] + 1}</th>" in Path("run/audit.html").read_text("utf-8")


def test_without_folds_audit_checks_the_validation_set_and_finds_a_mistyped_amount():
    x = np.random.default_rng(0).normal(size=(300, 1))
    y = 3 * x + np.random.default_rng(1).normal(0, 0.1, (300, 1))
    y[250] += 4
    np.savez("d.npz", x_train=x[:200], y_train=y[:200], x_val=x[200:], y_val=y[200:])
    config = write_config([dense(1)], "d.npz", {"epochs": 30, "optimizer": {"type": "SGD", "learning_rate": 0.1}})
    nnlab("train", config, "--out", "run")
    first = nnlab("audit", "run", "--json").lines[0]
    assert (first["id"].endswith("[50]"), first["label"] - first["prediction"]) == (True, pytest.approx(4, abs=0.4))


def test_what_cannot_be_explained_or_audited_says_what_to_do(digits_run):
    assert "--grad-cam" in refusal("explain", digits_run)
    assert "train.folds=5" in refusal("audit", digits_run)


@pytest.mark.slow
def test_among_thousands_of_columns_the_causes_are_found_by_groups():
    x, weights = np.random.default_rng(0).normal(size=(300, 2000)), np.zeros((2000, 1))
    weights[[7, 307, 1999], 0] = [3, 2, 1]  # The first two start in one group.
    pl.DataFrame(x).with_columns(target=(x @ weights)[:, 0]).write_csv("wide.csv", float_precision=3)
    layer = dense(1, weights={"kernel": weights.tolist(), "bias": [0]})
    recipe = {"epochs": 1, "optimizer": {"type": "SGD", "learning_rate": 1e-9}}
    nnlab("train", write_config([layer], "wide.csv", recipe), "--out", "run")
    result = nnlab("explain", "run", "--json")
    assert list(result.json["importance"])[:3] == ["column_7", "column_307", "column_1999"]
    assert "Of the 2,000 columns, 300 are listed" in result.err
