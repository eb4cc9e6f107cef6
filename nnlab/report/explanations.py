"""This module puts importance, effects and reasons into words and charts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from nnlab.charts import Chart, Series
from nnlab.errors import quoted
from nnlab.inference.importance import Effect, Importance
from nnlab.preprocessing.heads.base import Head

_MOST_NAMED = 3


def overview(importance: Sequence[Importance]) -> str:
    names = [quoted(one.column) for one in importance if one.is_clear]
    if not names:
        return "No single column clearly helps the model on rows that it never saw."
    others = f", then on {' and '.join(names[1:_MOST_NAMED])}" if names[1:] else ""
    idle = len(importance) - len(names)
    ending = f" Of the {len(importance):,} columns, {idle:,} {'makes' if idle == 1 else 'make'} no clear difference."
    ending += " That also happens to a column if another one says the same thing."
    return f"The answer depends most on {names[0]}{others}.{ending if idle else ''}"


def describe_effect(effect: Effect, head: Head) -> str:
    def at(index: int) -> str:
        place = f"for {quoted(effect.labels[index])}" if effect.values is None else f"when it is {effect.labels[index]}"
        return f"{head.format_output(effect.means[index])} {place}"

    column, output, means = quoted(effect.column), head.name_output(effect.output), effect.means
    if effect.values is None:
        return f"By {column}, {output} ranges from {at(0)} to {at(-1)}."
    if abs(means[-1] - means[0]) >= 0.75 * np.ptp(means):
        return f"As {column} grows, {output} {'rises' if means[-1] > means[0] else 'falls'} from {at(0)} to {at(-1)}."
    highest, lowest = at(int(means.argmax())), at(int(means.argmin()))
    return f"As {column} grows, {output} goes up and down: its highest is {highest}, and its lowest {lowest}."


@dataclass(frozen=True)
class EffectCard:
    """A column of numbers has a chart. Any other has a bar for each value: its label, its length, and the mean."""

    sentence: str
    chart: Chart | None
    bars: list[tuple[str, float, str]]


def effect_card(effect: Effect, head: Head, is_date: bool) -> EffectCard:
    sentence = describe_effect(effect, head)
    if effect.values is not None and not is_date:
        form: Literal["number", "percent"] = "percent" if head.class_names else "number"
        return EffectCard(
            sentence, Chart(sentence, effect.column, [Series("", effect.values, effect.means)], y_form=form), []
        )
    start = min(effect.means.min(), 0)
    lengths = (effect.means - start) / (effect.means.max() - start or 1)
    return EffectCard(
        sentence, None, list(zip(effect.labels, lengths, map(head.format_output, effect.means), strict=True))
    )
