"""`init` then `train`, unedited, on a folder of photos; and the usual Keras script on the first split."""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from measure import Result, measure, processor
from training import HERE, NNLAB

from nnlab.workflows.trained import open_trained


def init_and_train(photos: Path, seed: int, options: list[str], folder: Path) -> Result:
    """Only the backbone's download is cached."""
    cache, config = {"NNLAB_CACHE": tempfile.mkdtemp(dir=folder)}, f"photos{''.join(options)}-{seed}.yaml"
    seconds = measure([*NNLAB, "init", photos, *options, "-o", config], folder, cache).seconds
    result = measure([*NNLAB, "train", config, f"train.seed={seed}", "--json"], folder, cache)
    result.seconds += seconds
    facts = result.facts
    print(
        f"| {' '.join(['nnlab', *options])} | {seed} | {facts['test']['accuracy']:.1%} | {result.seconds:.0f} s "
        f"| {facts['best_epoch']} of {facts['epochs']} | {result.peak_bytes / 1e6:,.0f} MB |",
        flush=True,
    )
    return result


def race_keras(ours: Result, goal: float, folder: Path) -> None:
    predictor = open_trained(folder / ours.facts["run"])
    for part, examples in predictor.dataset.splits.items():
        for number, (file, label) in enumerate(zip(examples.ids(), examples.y, strict=True)):
            (place := folder / part / predictor.preprocessor.target.names[label]).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, place / f"{number}{Path(file).suffix}")
    recipe = json.dumps(predictor.file.config.train.model_dump())
    theirs = measure(
        [sys.executable, HERE / "peers/keras_photos.py", f"{ours.facts['run']}/model.keras", recipe, goal], folder
    )
    print(
        f"| stock Keras, to {goal:.0%} on validation | 0 | {theirs.facts['accuracy']:.1%} "
        f"| {theirs.seconds:.0f} s ({theirs.seconds / ours.seconds:.1f}×) | {theirs.facts['epochs']} "
        f"| {theirs.peak_bytes / 1e6:,.0f} MB |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=lambda path: Path(path).resolve())
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--fine-tune", action="store_true")
    parser.add_argument("--keras", type=float, metavar="ACCURACY", help="also time Keras until validation reaches this")
    given = parser.parse_args()
    print(
        f"{processor()}\n\n| Who | Seed | Test accuracy | Process | Epoch kept | Peak memory |\n| --- |{' ---: |' * 5}"
    )
    with tempfile.TemporaryDirectory() as scratch:
        runs = [
            init_and_train(given.photos, seed, ["--fine-tune"] * given.fine_tune, Path(scratch)) for seed in given.seeds
        ]
        if given.keras:
            race_keras(runs[0], given.keras, Path(scratch))
    print(f"\nMean test accuracy: {statistics.mean(run.facts['test']['accuracy'] for run in runs):.2%}")
