"""Times every command on each kind of data, at two sizes that are ten times apart, beside a user's Keras script."""

import json
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
from measure import measure
from training import HERE, NNLAB

FROM_PYTHON = """
import json, statistics, sys, timeit
import nnlab, polars
run, rows = nnlab.load(sys.argv[1]), polars.read_csv(sys.argv[2])
print(json.dumps({"seconds": statistics.median(timeit.repeat(lambda: run.predict(rows), number=1, repeat=7))}))
"""


def _table(rows: int, columns: int = 10, classes: int = 2, categories: int = 5) -> pl.DataFrame:
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, columns)).round(3)
    ranks = (x[:, 0] + x[:, 1] + random.normal(0, 0.3, rows)).argsort().argsort()
    codes = {"town": random.integers(0, categories, rows), "target": ranks * classes // rows}
    return pl.DataFrame(x).hstack(pl.DataFrame({name: [f"k{code}" for code in own] for name, own in codes.items()}))


def _texts(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    words = np.array(["".join(random.choice(list("aeioubdgklmnprst"), random.integers(3, 9))) for _ in range(20_000)])
    numbers = random.zipf(1.2, (rows, 20)) % len(words)
    return pl.DataFrame({"text": list(map(" ".join, words[numbers])), "target": (numbers == 3).any(axis=1)})


def _series(rows: int) -> pl.DataFrame:
    day = np.arange(rows)
    values = day / 50 + 5 * np.sin(2 * np.pi * day / 7) + np.random.default_rng(0).normal(size=rows)
    return pl.DataFrame({"day": np.datetime64("1970-01-01") + day, "target": values.round(2)})


# Each case has its kind, its smaller size, and the function that makes it.
CASES: dict[str, tuple[str, int, Callable[[int], pl.DataFrame]]] = {
    "rows": ("table", 3000, _table),
    "columns": ("table", 1000, lambda count: _table(500, columns=count)),
    "classes": ("table", 20, lambda count: _table(4000, classes=count)),
    "categories": ("table", 200, lambda count: _table(10_000, categories=count)),
    "texts": ("text", 2000, _texts),
    "days": ("forecast", 2000, _series),
}


def _serving_seconds(run: str, body: bytes, folder: Path) -> float:
    command = [*NNLAB, "serve", run, "--port", "0", "--json"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        request = urllib.request.Request(
            f"{json.loads(server.stdout.readline())['url']}/predict", body, {"Content-Type": "text/csv"}
        )
        times = []
        for _ in range(7):
            started = time.perf_counter()
            urllib.request.urlopen(request).read()
            times.append(time.perf_counter() - started)
        server.terminate()
    return statistics.median(times)


def _row(name: str, size: int, folder: Path) -> list[str]:
    kind, _, make = CASES[name]
    run, table = f"{name}-{size}", make(size)
    table.write_csv(folder / f"{run}.csv")
    table.tail(60 if kind == "forecast" else 1).write_csv(folder / "one.csv")

    def ours(*arguments: object) -> float:
        return measure([*NNLAB, *arguments], folder).seconds

    def theirs(job: str, path: str) -> float:
        return measure([sys.executable, HERE / "peers/keras_table.py", job, kind, path], folder).seconds

    init = ours("init", f"{run}.csv", "--target", "target", *["--forecast", "14"] * (kind == "forecast"))
    trained, one = measure([*NNLAB, "train", f"{run}.yaml", "--out", run], folder), ours("predict", run, "one.csv")
    from_python = measure([sys.executable, "-c", FROM_PYTHON, run, "one.csv"], folder).facts["seconds"]
    return [
        f"{size:,} {name}",
        f"{init:.1f} s",
        f"{trained.seconds:.0f} s ({theirs('train', f'{run}.csv') / (init + trained.seconds):.1f}×)",
        f"{trained.peak_bytes / 1e9:.1f} GB",
        f"{one:.1f} s ({theirs('predict', 'one.csv') / one:.1f}×)",
        f"{ours('predict', run, f'{run}.csv', '-o', f'{run}-out.csv'):.1f} s",
        f"{ours('explain', run):.1f} s",
        "" if kind == "forecast" else f"{ours('audit', run):.1f} s",
        f"{1000 * from_python:.0f} ms",
        f"{1000 * _serving_seconds(run, (folder / 'one.csv').read_bytes(), folder):.0f} ms",
    ]


def rows(names: list[str], folder: Path) -> Iterator[str]:
    headers = [
        "Data",
        "`init`",
        "`train`",
        "Its memory",
        "`predict` one",
        "All",
        "`explain`",
        "`audit`",
        "Python",
        "`serve`",
    ]
    yield f"| {' | '.join(headers)} |\n| --- |" + " ---: |" * (len(headers) - 1)
    for name in names:
        for factor in (1, 10):
            yield f"| {' | '.join(_row(name, factor * CASES[name][1], folder))} |"
