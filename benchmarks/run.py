"""Runs nnlab and its peers side by side, whole process, and prints the ratios as Markdown."""

import argparse
import statistics
import tempfile
from pathlib import Path

import commands
import kinds
import training
from measure import matrix_product_rate, processor

RECIPES = ("fashion_cnn_fast", "fashion_best", "mnist_best")


def print_training(names: list[str], options: argparse.Namespace, folder: Path) -> float | None:
    """Returns stock Keras's time for fashion_cnn, the yardstick of the recipes."""
    rate, yardstick = matrix_product_rate(), None
    print(f"\nMatrix products: {rate / 1e9:.0f} GFLOP/s. Ratios are the peer's time over nnlab's.\n")
    print("| Workload | Who | Process | Ratio | Epoch | Ratio | Of the limit | Accuracy | Peak memory |")
    print("| --- | --- |" + " ---: |" * 7)
    for name in names:
        results, flops = training.race(training.WORKLOADS[name], options.peer, options.quick, options.repeats, folder)
        seconds = {who: statistics.median(run.seconds for run in runs) for who, runs in results.items()}
        epochs = {who: statistics.median(run.facts["epoch"] for run in runs) for who, runs in results.items()}
        for who, runs in results.items():
            ratios = ["" if who == "nnlab" else f"{times[who] / times['nnlab']:.2f}×" for times in (seconds, epochs)]
            print(
                f"| {name if who == 'nnlab' else ''} | {who} | {seconds[who]:.1f} s | {ratios[0]} "
                f"| {epochs[who]:.3g} s | {ratios[1]} | {flops / rate / epochs[who]:.0%} "
                f"| {runs[0].facts['accuracy']:.1%} | {max(run.peak_bytes for run in runs) / 1e6:,.0f} MB |",
                flush=True,
            )
        yardstick = seconds.get("stock Keras") if name == "fashion_cnn" else yardstick
    return yardstick


def print_recipes(names: list[str], yardstick: float | None, folder: Path) -> None:
    print("\n| Config | Test accuracy, mean of three seeds | Range | Process | Of stock Keras's ten epochs |")
    print("| --- |" + " ---: |" * 4)
    for name in names:
        runs = [training.train_with_nnlab(name, [f"train.seed={seed}"], folder) for seed in range(3)]
        accuracies, seconds = [run.facts["accuracy"] for run in runs], statistics.median(run.seconds for run in runs)
        print(
            f"| {name} | {statistics.mean(accuracies):.2%} | {min(accuracies):.2%} to {max(accuracies):.2%} "
            f"| {seconds:.1f} s | {f'{seconds / yardstick:.3f}' if yardstick else ''} |",
            flush=True,
        )


def print_commands(quick: bool, folder: Path) -> None:
    print("\n| Task | nnlab | Keras | Ratio |\n| --- | ---: | ---: | ---: |")
    for task, ours, theirs in commands.rows(folder, quick):
        print(
            f"| {task} | {ours:.2f} s | " + (f"{theirs:.2f} s | {theirs / ours:.1f}× |" if theirs else "| |"),
            flush=True,
        )


def main() -> None:
    everything = ["commands", *training.WORKLOADS, *RECIPES, *kinds.CASES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=f"some of: {', '.join(everything)}")
    parser.add_argument("--quick", action="store_true", help="three short workloads, in which start-up weighs more")
    parser.add_argument("--repeats", type=int, default=1, help="turns for each contender; the median is shown")
    parser.add_argument("--peer", action="append", choices=training.PEERS, help="only this peer")
    options = parser.parse_args()
    options.peer = options.peer or list(training.PEERS)
    names = options.names or (everything[:3] if options.quick else everything)
    if unknown := set(names) - set(everything):
        parser.error(f"no such workload: {', '.join(unknown)}")
    print(processor())
    with tempfile.TemporaryDirectory() as scratch:
        folder, races = Path(scratch), [name for name in names if name in training.WORKLOADS]
        if "commands" in names:
            print_commands(options.quick, folder)
        yardstick = print_training(races, options, folder) if races else None
        if recipes := [name for name in names if name in RECIPES]:
            print_recipes(recipes, yardstick, folder)
        if cases := [name for name in names if name in kinds.CASES]:
            print(
                "\nThe ratios are those of a Keras script: ten epochs of two Dense layers, or loading it to predict.\n"
            )
            for row in kinds.rows(cases, folder):
                print(row, flush=True)


if __name__ == "__main__":
    main()
