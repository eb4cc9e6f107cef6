"""Kills real trainings at seeded random moments, and checks that each resumes to the undisturbed run's weights.

Every second case extends a finished run, which must stay usable whenever it is killed.

python scripts/soak.py --kills 100
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

NNLAB = [sys.executable, "-m", "nnlab"]
EPOCHS, FIRST_EPOCHS = 20, 8
# Dropout, BatchNormalization, augmentation, a schedule, a short last batch and a "best" to lose.
CONFIG = Path(__file__).parents[1].resolve() / "configs/smoke/cnn.yaml"
PATIENCE = "train.early_stopping.patience=30"


def start(run: Path, epochs: int = EPOCHS) -> subprocess.Popen:
    """Returns once the folder exists, since before that there is no run to lose."""
    command = ["resume", run] if run.exists() else ["train", CONFIG, PATIENCE, "--out", run]
    command.append(f"train.epochs={epochs}")
    process = subprocess.Popen([*NNLAB, *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    process.stderr.readline()
    return process


def finish(run: Path, epochs: int = EPOCHS) -> None:
    process = start(run, epochs)
    errors = process.communicate()[1]
    if process.returncode:
        raise SystemExit(f"{run} did not finish:\n{errors}")


def outcome(run: Path) -> list:
    with np.load(run / "weights.npz") as weights:
        history = [line.rpartition(",")[0] for line in (run / "history.csv").read_text().splitlines()]
        return [{name: array.tobytes() for name, array in weights.items()}, history]


def kill_once(run: Path, lines: int, delay: float) -> str:
    """Says how far the run had come."""
    process = start(run)
    for _ in range(lines):
        process.stderr.readline()
    time.sleep(delay)
    process.kill()
    process.communicate()
    run = run / ".extension" if (run / ".extension/run.json").exists() else run
    if json.loads((run / "run.json").read_text())["status"] == "finished":
        return "finished"
    if not (run / "checkpoint.npz").exists():
        return "nothing saved"
    with np.load(run / "checkpoint.npz") as checkpoint:
        return f"step {json.loads(checkpoint['position'].tobytes())['step']}"


def evaluated(run: Path) -> bytes:
    return subprocess.run([*NNLAB, "evaluate", run, "--json"], capture_output=True, check=True).stdout


def soak(kills: int, seed: int, jobs: int, folder: Path) -> int:
    finish(folder / "undisturbed")
    finish(folder / "short", FIRST_EPOCHS)
    finish(shutil.copytree(folder / "short", folder / "extended"))
    expected = [outcome(folder / name) for name in ("undisturbed", "extended")]
    whole_models = [evaluated(folder / name) for name in ("short", "extended")]

    def case(number: int) -> bool:
        run, chance, extends = folder / f"run-{number}", random.Random(f"{seed} {number}"), number % 2
        if extends:
            shutil.copytree(folder / "short", run)
        # Moments count from a line of progress, so that they cover start-up, training and saving on any machine.
        epochs = EPOCHS - extends * FIRST_EPOCHS
        lines = min(max(chance.randint(-1, epochs + 4), 0), epochs + 1) + extends
        delay = chance.uniform(0, 0.1 if 1 < lines - extends <= epochs else 1)
        state = kill_once(run, lines, delay)
        is_usable = not extends or evaluated(run) in whole_models
        finish(run)
        is_equal = is_usable and outcome(run) == expected[extends]
        verdict = "equal" if is_equal else "DIFFERENT"
        kind = "extension" if extends else "training"
        print(f"{number:3} {kind} killed {delay:.2f} s after line {lines + 1}, {state}: {verdict}", flush=True)
        return is_equal

    with ThreadPoolExecutor(jobs) as pool:
        equal = sum(pool.map(case, range(kills)))
    print(f"{equal} of {kills} resumed to the undisturbed run's weights and history")
    return int(equal < kills)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="cases at a time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(soak(options.kills, options.seed, options.jobs, Path(scratch)))
