"""Runs nnlab and its peers side by side, whole process, and prints the ratios as Markdown."""

import argparse
import statistics
import tempfile
from pathlib import Path

import training
from measure import matrix_product_rate, processor


def print_training(names: list[str], options: argparse.Namespace, folder: Path) -> None:
    rate = matrix_product_rate()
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=f"some of: {', '.join(training.WORKLOADS)}")
    parser.add_argument("--quick", action="store_true", help="fewer epochs, so start-up weighs more")
    parser.add_argument("--repeats", type=int, default=1, help="turns for each contender; the median is shown")
    parser.add_argument("--peer", action="append", choices=training.PEERS, help="only this peer")
    options = parser.parse_args()
    options.peer = options.peer or list(training.PEERS)
    print(processor())
    with tempfile.TemporaryDirectory() as folder:
        print_training(options.names or list(training.WORKLOADS), options, Path(folder))


if __name__ == "__main__":
    main()
