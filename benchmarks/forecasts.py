"""Compares the forecasts of `init` and `train` with the best naive one, and with ridge regression on the same window.

Its argument is a folder with temps.csv (Melbourne), pollution.csv (Beijing) and bikeshare.csv (Capital Bikeshare).
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import measure
from sklearn.linear_model import RidgeCV

from nnlab.workflows.trained import open_trained

NNLAB = [sys.executable, "-m", "nnlab"]
CASES = {"temps.csv": ("Temp", 7), "pollution.csv": ("pm2.5", 24), "bikeshare.csv": ("count", 24)}


def ridge_error(run: Path) -> float:
    """Fits scikit-learn's ridge regression to the target's plain windows, and scores it on the run's test windows."""
    dataset = open_trained(run).dataset
    windows, train, test = dataset.train.store, dataset.train.rows, dataset.test.rows
    whole = train[~np.isnan(windows.future(train)).any(axis=1)]
    ridge = RidgeCV(np.logspace(0, 8, 9)).fit(windows.past(whole), windows.future(whole))
    return float(np.nanmean(abs(ridge.predict(windows.past(test)) - windows.future(test))))


def compare(source: Path, target: str, steps: int, folder: Path) -> None:
    draft = measure([*NNLAB, "init", source, "--target", target, "--forecast", steps, "--json"], folder)
    run = measure([*NNLAB, "train", draft.facts["config"], "--json"], folder)
    test = run.facts["test"]
    errors = (test["mae"], ridge_error(folder / run.facts["run"]), test["linear"]["mae"])
    ratios = " | ".join(f"{error / test['baseline']['mae']:.2f}" for error in errors)
    print(
        f"| {source.name} | {steps} | {ratios} | {test['coverage']:.0%} | {draft.seconds + run.seconds:.0f} s |",
        flush=True,
    )


if __name__ == "__main__":
    print("| Data | Steps | nnlab | Ridge | The run's linear model | Coverage | Time |\n| --- |" + " ---: |" * 6)
    with tempfile.TemporaryDirectory() as scratch:
        for name, (target, steps) in CASES.items():
            compare(Path(sys.argv[1], name).resolve(), target, steps, Path(scratch))
