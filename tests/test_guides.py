"""Every command of the tutorial and the guides is run, on files of the names that the page uses."""

import contextlib
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image
from support import ROOT, dense, nnlab, read_csv, sample, serving, write_config

_BLOCK = re.compile(r"(?:as `(\S+)`[^`]*)?^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
_MISTAKE = re.compile(r"^(✗ )?\w+\.yaml:\d+:")


def without_scores(text):
    """Scores differ with the processor, and the spaces in a table with its widest cell."""
    return re.sub(r"[\d.]+%|\d+\.\d+|(?<=after epoch )\d+", "…", " ".join(text.split()))


def run_console(text):
    for command, *shown in map(str.splitlines, text.split("$ nnlab ")[1:]):
        result = nnlab(*shlex.split(command), status=None)
        assert bool(result.status) == any(map(_MISTAKE.match, shown)), (command, result.err)
        printed = without_scores(result.out + result.err)
        assert [line for line in shown if without_scores(line) not in printed] == [], command


def run_shell(text, before):
    with contextlib.ExitStack() as servers:
        for line in text.splitlines():
            status, words = before(line), shlex.split(line, comments=True)
            program, *arguments = (
                name for word in words for name in (sorted(Path().glob(word)) if "*" in word else [word])
            )
            if arguments[0] == "serve":
                address = str(servers.enter_context(serving(*arguments[1:])).base_url).rstrip("/")
            elif program == "nnlab":
                nnlab(*arguments, status=status)
            elif program == "curl":
                arguments[-1] = arguments[-1].replace("http://127.0.0.1:8000", address)
                answer = subprocess.check_output(["curl", "--silent", "--noproxy", "*", *arguments])
                assert json.loads(answer)["predictions"], line
            else:
                assert program == "python"
                subprocess.run([sys.executable, *arguments], check=True)


def follow(page, before=lambda line: 0):
    """`before` is told each shell command, and returns the exit status to expect."""
    for name, language, text in _BLOCK.findall((ROOT / f"docs/{page}.md").read_text()):
        if name:
            Path(name).write_text(text)
        elif language == "console":
            run_console(text)
        elif language == "sh":
            run_shell(text, before)


def write_homes():
    random = np.random.default_rng(0)
    area, district = random.uniform(30, 200, 305).round(), random.choice(["north", "south"], 305)
    price = (2000 * area + 50_000 * (district == "north") + random.normal(0, 9000, 305)).round()
    homes = pl.DataFrame({"area": area, "rooms": random.integers(1, 6, 305), "district": district, "price": price})
    homes[:300].write_csv("homes.csv")
    homes[300:].drop("price").write_csv("new.csv")
    return price[300:]


def test_the_tutorial():
    follow("tutorial")
    accuracies = [line["test"]["accuracy"] for line in nnlab("report", "runs/dense-1", "runs/cnn-1", "--json").lines]
    shown = re.search(r"test accuracy +(\d+)% +(\d+)%", (ROOT / "docs/tutorial.md").read_text()).groups()
    assert accuracies == pytest.approx([int(percent) / 100 for percent in shown], abs=0.025)


@pytest.mark.slow
def test_the_shipped_networks():
    follow("networks")
    assert Path("rebuilt.png").exists()


@pytest.mark.slow
def test_a_table_and_then_deploying(lacking):
    prices = write_homes()
    follow("tables")
    assert [float(row["prediction"]) for row in read_csv("prices.csv")] == pytest.approx(prices, abs=30_000)
    shutil.which("curl") or lacking("needs curl on the PATH")
    follow("deploying")
    assert Path("homes-1.onnx").exists()


@pytest.mark.slow
def test_photos():
    """These are too small for a pretrained network, so nothing is downloaded."""
    x, y = sample("fashion_mnist_sample")
    for label, name in ((1, "trouser"), (8, "bag")):
        for index, pixels in enumerate(x[y == label]):
            path = Path(f"new/{name}_{index}.png" if index < 2 else f"photos/{name}/{index}.png")
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(path)
    follow("photos")
    assert [row["prediction"] for row in read_csv("sorted.csv")] == ["bag", "bag", "trouser", "trouser"]


@pytest.mark.slow
def test_text():
    random, words = (
        np.random.default_rng(0),
        ["the", "a", "plot", "cast", "film", "music", "end", "was", "is", "very", "rather", "and"],
    )
    moods = random.choice(["good", "bad"], 300)
    texts = [" ".join([*random.choice(words, 7), "superb" if mood == "good" else "dull"]) for mood in moods]
    pl.DataFrame({"review": texts, "mood": moods}).write_csv("reviews.csv")
    follow("text")
    assert nnlab("predict", "runs/reviews-1", "--input", "The plot was superb", "--json").json["prediction"] == "good"


@pytest.mark.slow
def test_a_forecast():
    day = np.arange(400)
    sales = 50 + 20 * (day % 7 == 2) + np.random.default_rng(0).normal(size=400)
    pl.DataFrame({"day": np.datetime64("2023-01-01") + day, "sales": sales.round(1)}).write_csv("sales.csv")
    follow("forecasts")
    lines = nnlab("predict", "runs/sales-refit-1", "sales.csv", "--json").lines
    assert [line["prediction"] for line in lines] == pytest.approx(50 + 20 * (np.arange(400, 414) % 7 == 2), abs=4)


def test_teaching():
    def play_the_student(line):
        if line == "nnlab summary exercise.yaml":
            nnlab("summary", write_config([dense(2)], input=[3]), "--blank", "-o", "exercise.yaml")
        elif "--blank" in line:
            Path("exercise.yaml").unlink()
        elif "--against" in line:
            Path("answers").mkdir()
            Path("answers/one.yaml").write_text(
                Path("exercise.yaml").read_text().replace("params: ___", "params: 40", 1)
            )
        return int("--against" in line or line.endswith("summary exercise.yaml"))

    follow("teaching", play_the_student)
    assert [(row["right"], row["questions"]) for row in read_csv("marks.csv")] == [("1", "7")]
