"""A forecaster is a predictor that knows its windows, and so answers and is scored in the series' own units."""

from collections.abc import Sequence

import numpy as np

from nnlab.charts import Chart, Series
from nnlab.inference.forecasts import Forecasts, forecast_chart, windows_of
from nnlab.inference.predictions import Predictions
from nnlab.inference.predictor import Predictor
from nnlab.intervals import margin_of_mean
from nnlab.preprocessing.encoders.series.history import History
from nnlab.preprocessing.encoders.series.windows import Windows
from nnlab.preprocessing.examples import Examples, content_hash
from nnlab.preprocessing.heads.base import Metrics
from nnlab.scoring.scores import Scores

_SEASONS_SEARCHED = 16


def _errors(forecasts: np.ndarray, actual: np.ndarray) -> Metrics:
    """A step whose value is missing is not scored."""
    sizes, is_known = np.nan_to_num(abs(forecasts - actual)), ~np.isnan(actual)
    by_step = [
        total / count if count else None
        for total, count in zip(sizes.sum(axis=0).tolist(), is_known.sum(axis=0).tolist(), strict=True)
    ]
    return {
        "mae": float(sizes[is_known].mean()),
        "rmse": float(np.sqrt((sizes[is_known] ** 2).mean())),
        "by_step": by_step,
    }


def _repeated(history: History, places: np.ndarray, steps: int, season: int) -> np.ndarray:
    """Repeats the last season. Where that has a gap, an earlier season stands in."""
    sources = places[:, None] + 1 - season + np.arange(steps) % season
    forecasts, starts = history.filled[sources], history.starts[history.series[places], None]
    for seasons_back in reversed(range(_SEASONS_SEARCHED if season > 1 else 0)):
        earlier = sources - seasons_back * season
        values = history.values[earlier.clip(0)]
        forecasts = np.where((earlier >= starts) & ~np.isnan(values), values, forecasts)
    return np.asarray(forecasts)


def _naive_forecasts(windows: Windows, places: np.ndarray) -> dict[str, np.ndarray]:
    """Besides the season that was found, the calendar's own are tried, such as a day and a week."""
    forecast, seasons = windows.forecast, windows.history.frequency.seasons
    rules = {
        season: f"the last {season:,} steps" if season > 1 else "the last value"
        for season in sorted({1, forecast.season or 1, *seasons})
        if season <= (forecast.window or 1)
    }
    return {rule: _repeated(windows.history, places, forecast.steps, season) for season, rule in rules.items()}


def _scores(forecasts: np.ndarray, examples: Examples) -> Scores:
    actual = windows_of(examples).future(examples.rows)
    identity = np.array(
        [content_hash(np.array(part, "<f8")) for part in (examples.rows, np.nan_to_num(actual))], np.uint64
    )
    return Scores(-np.nanmean(abs(forecasts - actual), axis=1), examples.clusters(), identity)


class Forecaster(Predictor):
    def in_own_units(self, examples: Examples, outputs: np.ndarray) -> np.ndarray:
        amounts = windows_of(examples).in_own_units(examples.rows, outputs)
        return amounts.clip(0) if self.head.target.non_negative else amounts

    def _bounds(self, examples: Examples, outputs: np.ndarray) -> np.ndarray:
        return self.in_own_units(examples, super()._bounds(examples, outputs))

    def predict(self, batches: Sequence[Examples]) -> Predictions:
        relative = super().predict(batches)
        parts = np.split(relative.outputs, np.cumsum(list(map(len, batches)))[:-1])
        outputs = np.concatenate(list(map(self.in_own_units, batches, parts)))
        return Forecasts(relative.encoder, self.head, batches, outputs, relative.bounds)

    def scores(self, examples: Examples, logits: np.ndarray) -> Scores:
        return _scores(self.in_own_units(examples, logits), examples)

    def sharing_targets(self, examples: Examples, is_marked: np.ndarray) -> np.ndarray:
        latest = np.maximum.accumulate(np.where(is_marked, examples.rows, -np.inf))
        return np.asarray(examples.rows - latest < len(self.head.target.names))

    def evaluate(self, examples: Examples, logits: np.ndarray | None = None) -> Metrics:
        logits = self.logits(examples) if logits is None else logits
        windows, scores = windows_of(examples), self.scores(examples, logits)
        actual, is_sample = windows.future(examples.rows), bool(scores.clusters.max())

        def rival(rule: str, forecasts: np.ndarray) -> Metrics:
            verdict = scores.against(_scores(forecasts, examples)) if is_sample else None
            return {"rule": rule} | _errors(forecasts, actual) | {"network_is": verdict}

        metrics = {"examples": len(examples), "loss": self.head.mean_loss(logits, examples.y)}
        metrics |= _errors(self.in_own_units(examples, logits), actual)
        naive = [rival(rule, forecasts) for rule, forecasts in _naive_forecasts(windows, examples.rows).items()]
        found: Metrics = {
            "naive": naive,
            "baseline": min(naive, key=lambda one: one["mae"]),
            "interval": None,
            "linear": None,
        }
        if is_sample:
            margin = margin_of_mean(scores.scores, scores.clusters)
            found["interval"] = [max(metrics["mae"] - margin, 0), metrics["mae"] + margin]
        if linear := self.load_linear_model():
            found["linear"] = rival(
                self.head.linear.name, self.in_own_units(examples, linear.logits(self.preprocessor, examples))
            )
        if self.intervals:
            low, high = self._bounds(examples, logits)
            found["coverage"] = float(((low <= actual) & (actual <= high))[~np.isnan(actual)].mean())
        return metrics | found

    def _forecast_chart(self, title: str, example: Examples, outputs: np.ndarray) -> Chart:
        bounds = self._bounds(example, outputs)[:, 0] if self.intervals else None
        forecast = self.in_own_units(example, outputs)[0]
        return forecast_chart(f"{title}, made at {example.ids()[0]}", example, forecast, bounds)

    def charts(self, examples: Examples, outputs: np.ndarray, metrics: Metrics) -> list[Chart]:
        series = []
        for colour, own in enumerate(filter(None, [metrics, metrics["linear"], *metrics["naive"]])):
            errors = np.array(own["by_step"], float)
            steps = np.flatnonzero(~np.isnan(errors))
            series.append(Series(own.get("rule", "the network"), steps + 1, errors[steps], "line", colour))
        ranked = np.argsort(self.scores(examples, outputs).scores)
        picks = {"A typical forecast": ranked[[len(ranked) // 2]], "The worst forecast": ranked[:1]}
        return [
            Chart("Mean absolute error", "steps ahead", series, "whole"),
            *(self._forecast_chart(title, examples.subset(pick), outputs[pick]) for title, pick in picks.items()),
        ]
