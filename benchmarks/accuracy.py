"""`init` then `train`, unedited, against scikit-learn on the same five splits of its own small data sets."""

import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn import datasets
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def nnlab(folder: Path, *arguments: object) -> list[dict]:
    command = [sys.executable, "-m", "nnlab", *map(str, arguments), "--json"]
    output = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def compare(name: str, folder: Path) -> np.ndarray:
    """Mean scores of nnlab, the linear model and the MLP. scikit-learn also trains on nnlab's validation rows."""
    bunch = getattr(datasets, f"load_{name}")()
    x, y = bunch.data, bunch.target
    pl.DataFrame(x, list(bunch.feature_names)).with_columns(target=y).write_csv(folder / f"{name}.csv")
    (draft,) = nnlab(folder, "init", f"{name}.csv", "--target", "target")
    rivals = [LogisticRegression(max_iter=1000), MLPClassifier(max_iter=1000, random_state=0)]
    if draft["task"] == "regression":
        network = MLPRegressor(max_iter=1000, random_state=0)
        rivals = [LinearRegression(), TransformedTargetRegressor(network, transformer=StandardScaler())]
    scores = []
    for seed in range(5):
        (run,) = nnlab(folder, "train", draft["config"], f"train.seed={seed}")
        tested = nnlab(folder, "predict", run["run"], "--test-index", f"0-{run['test']['examples'] - 1}")
        test = np.isin(np.arange(len(y)), [int(line["id"]) - 1 for line in tested])
        fitted = [make_pipeline(StandardScaler(), rival).fit(x[~test], y[~test]) for rival in rivals]
        scores.append([run["test"].get("accuracy") or run["test"]["r2"], *(m.score(x[test], y[test]) for m in fitted)])
    return np.mean(scores, axis=0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Set | nnlab | Linear | MLP | Against the better |\n| --- |" + " ---: |" * 4)
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("iris", "wine", "breast_cancer", "digits", "diabetes"):
            ours, *theirs = compare(name, Path(scratch))
            print(
                f"| {name} | {ours:.3f} | {theirs[0]:.3f} | {theirs[1]:.3f} | {ours - max(theirs):+.3f} |", flush=True
            )
