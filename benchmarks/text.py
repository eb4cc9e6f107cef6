"""Compares `init` and `train` on text with the usual scikit-learn script, over three random splits.

Its argument is a folder with sms.tsv (the SMS Spam Collection) and film_reviews/ (Pang and Lee's polarity set, v2.0).
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import measure

NNLAB = [sys.executable, "-m", "nnlab"]
SCRIPT = """
import json, sys
from pathlib import Path
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
import numpy as np

source, split = Path(sys.argv[1]), np.load(Path(sys.argv[2], "split.npz"))
if source.is_dir():
    rows = [(path.parent.name, path.read_text()) for path in sorted(source.glob("*/*.txt"))]
else:
    rows = [line.split("\\t", 1) for line in source.read_text().split("\\n") if line]
labels, texts = np.array(rows, object).T
train, test = np.setdiff1d(np.arange(len(rows)), split["test/train"]), split["test/train"]
model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True), LogisticRegression(C=10))
print(json.dumps({"accuracy": model.fit(texts[train], labels[train]).score(texts[test], labels[test])}))
"""


def write_short_texts(reviews: Path, path: Path, count: int = 100_000) -> Path:
    """Cuts the reviews into passages of 14 words. They are hard to label, and serve to measure time and memory."""
    rows = []
    for file in sorted(reviews.glob("*/*.txt")):
        words = file.read_text().replace('"', "").split()
        rows += [f"{file.parent.name}\t{' '.join(words[start : start + 14])}" for start in range(0, len(words), 14)]
    path.write_text("\n".join(np.random.default_rng(0).permutation(np.array(rows, object))[:count]) + "\n")
    return path


def compare(source: Path, folder: Path, seeds: int) -> None:
    draft = measure([*NNLAB, "init", source, "--json"], folder)
    runs = [
        measure([*NNLAB, "train", draft.facts["config"], f"train.seed={seed}", "--json"], folder)
        for seed in range(seeds)
    ]
    peers = [measure([sys.executable, "-c", SCRIPT, source, run.facts["run"]], folder) for run in runs]
    ours, theirs = (
        np.mean([run.facts["test"]["accuracy"] for run in runs]),
        np.mean([peer.facts["accuracy"] for peer in peers]),
    )
    seconds, memory = (
        draft.seconds + np.mean([run.seconds for run in runs]),
        max(run.peak_bytes for run in [draft, *runs]),
    )
    their_seconds = np.mean([peer.seconds for peer in peers])
    print(
        f"| {source.name} | {ours:.1%} | {theirs:.1%} | {seconds:.0f} s | {their_seconds:.0f} s "
        f"| {memory / 1e9:.1f} GB |",
        flush=True,
    )


if __name__ == "__main__":
    data = Path(sys.argv[1]).resolve()
    print("| Data | nnlab | scikit-learn | nnlab's time | Its time | nnlab's memory |\n| --- |" + " ---: |" * 5)
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("sms.tsv", "film_reviews"):
            compare(data / name, Path(scratch), seeds=3)
        compare(write_short_texts(data / "film_reviews", Path(scratch, "100000_passages.tsv")), Path(scratch), seeds=1)
