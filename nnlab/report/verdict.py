"""A report opens with its verdict, in sentences that need no training in statistics."""

from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any

from nnlab.errors import counted
from nnlab.report import wording
from nnlab.runs.checkpoint import Epoch
from nnlab.runs.record import Record

_FEW_TEST_EXAMPLES = 100


def _how_good(metrics: Mapping[str, Any], record: Record) -> str:
    key, decimals = wording.headline_of(metrics), wording.supported_decimals(metrics)
    value, interval = wording.format_metric(key, metrics[key], decimals), wording.format_interval(metrics)
    if key == "accuracy":
        score = f"The model is right {value} of the time{', label by label' * ('exact_match' in metrics)}"
    elif key == "mae":
        score = f"The forecasts miss by {value} on average"
    elif record.preprocessing.target.task == "reconstruction":
        score = f"The reconstructions score an R² of {value}, where 1 is perfect and 0 is no better than the mean input"
    else:
        miss = wording.format_metric("mae", metrics["mae"], 3)
        scale = "where 1 is perfect and 0 is no better than the mean"
        score = f"The predictions miss by {miss} on average. R² is {value}, {scale}"
    return f"{score}. With other examples of the same kind, expect {interval}." if interval else f"{score}."


def _tested_on(metrics: Mapping[str, Any], record: Record, split: str) -> str:
    count = counted(metrics["examples"], "forecast" if "naive" in metrics else "example")
    if record.estimate:
        parent = PureWindowsPath(record.estimate["run"]).name
        return (
            f"This run trained on all the rows, so the score is that of {parent}, on the {count} it kept back. The "
            "figures further down say nothing about new examples."
        )
    if split == "training":
        return "No data was held out, so this score comes from the training examples, and says nothing about new ones."
    if not metrics.get("interval") and record.examples.get("train") == metrics["examples"]:
        return f"It was tested on {count}, which are all that there can be."
    use = (
        "that it never trained on" if split == "test" else "that also chose its best epoch, which flatters it a little"
    )
    return f"It was tested on {count} {use}. {record.split.explain() if record.split else ''}".strip()


def _against_linear(metrics: Mapping[str, Any]) -> str:
    if not (linear := metrics.get("linear")):
        return ""
    key = wording.headline_of(metrics)
    value = wording.format_metric(key, linear[key], wording.supported_decimals(metrics))
    return f"A simple linear model ({linear['rule']}) scores {value}. {wording.format_verdict(linear)}".strip()


def _what_next(metrics: Mapping[str, Any], record: Record, history: Sequence[Epoch], split: str) -> str:
    if record.estimate:
        return "This is the model to use. Try nnlab predict, nnlab export or nnlab serve."
    if split == "training":
        return "Hold some examples out with data.test: 0.2, and train again."
    if not metrics.get("interval"):
        return "Follow one example through the network with nnlab trace."
    losses = [epoch.get("val_loss", epoch["loss"]) for epoch in history]
    if len(losses) > 1 and losses[-1] < 0.95 * losses[-2]:
        return f"The loss was still falling at the end, so try more epochs, such as train.epochs={2 * len(losses)}."
    if metrics["examples"] < _FEW_TEST_EXAMPLES:
        count = counted(metrics["examples"], "test example")
        return f"With only {count}, the score is uncertain. More data would help more than another network."
    if (metrics.get("linear") or {}).get("network_is") in ("worse", "tie"):
        return "A larger network is unlikely to help. Try more data or better inputs, or search with nnlab tune."
    return "Search for better settings with nnlab tune, or train on all the examples with nnlab refit before real use."


def verdict(metrics: Mapping[str, Any], record: Record, history: Sequence[Epoch], split: str) -> dict[str, str]:
    """`metrics` are those of the split or, for a refit, its parent's."""
    parts = {
        "How good": _how_good(metrics, record),
        "Tested on": _tested_on(metrics, record, split),
        "Worth a network?": _against_linear(metrics),
        "Next": _what_next(metrics, record, history, split),
    }
    return {label: text for label, text in parts.items() if text}
