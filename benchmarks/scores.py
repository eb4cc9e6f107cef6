"""Compares the R² that `init` and `train` report with the R² on later rows, or on new patients.

Its first argument is a folder with pollution.csv (Beijing PM2.5), bikeshare.csv (Capital Bikeshare) and
parkinsons_updrs.data (Parkinsons Telemonitoring), all from the UCI Machine Learning Repository. Any others name cases.
"""

import sys
import tempfile
from pathlib import Path

import polars as pl
from accuracy import nnlab

YEAR, DATE, PATIENT = pl.col("year"), pl.col("datetime"), pl.col("subject#")
# Each case has its file, its target, the rows that nnlab is given, and the rows of real use.
CASES = {
    "pollution": ("pollution.csv", "pm2.5", YEAR.is_in([2012, 2013]), YEAR == 2014),
    "bikes": ("bikeshare.csv", "count", DATE < "2011-07", (DATE >= "2011-07") & (DATE < "2012")),
    "parkinsons": ("parkinsons_updrs.data", "total_UPDRS", PATIENT % 4 > 0, PATIENT % 4 == 0),
}


def measure(name: str, source: Path, folder: Path) -> None:
    file, target, is_given, is_later = CASES[name]
    table = pl.read_csv(source / file, null_values="NA", infer_schema_length=None).drop_nulls(target)
    table = table.drop("motor_UPDRS", strict=False)  # This is most of the target, measured at the same visit.
    table.filter(is_given).write_csv(folder / f"{name}.csv")
    table.filter(is_later).write_csv(folder / "later.csv")
    (draft,) = nnlab(folder, "init", f"{name}.csv", "--target", target)
    for seed in range(3):
        (run,) = nnlab(folder, "train", draft["config"], f"train.seed={seed}")
        (refit,) = nnlab(folder, "refit", run["run"])
        real, refitted = (nnlab(folder, "evaluate", one["run"], "later.csv")[0]["r2"] for one in (run, refit))
        low, high = run["test"]["interval"]
        print(f"| {name} | {seed} | {run['test']['r2']:.2f} | {low:.2f} to {high:.2f} | {real:.2f} | {refitted:.3f} |")


if __name__ == "__main__":
    print("| Case | Seed | Reported | Its interval | Real | Real, after `refit` |\n| --- |" + " ---: |" * 5)
    with tempfile.TemporaryDirectory() as scratch:
        for case in sys.argv[2:] or CASES:
            measure(case, Path(sys.argv[1]), Path(scratch))
