"""A threshold is the probability from which the positive one of two classes is the answer."""

import numpy as np

from nnlab.config.recipe import ThresholdGoal
from nnlab.console import notice
from nnlab.preprocessing.heads.target import Target, Threshold
from nnlab.preprocessing.tasks import positive_class


def choose_threshold(goal: ThresholdGoal, target: Target, outputs: np.ndarray, y: np.ndarray) -> Threshold | None:
    """Returns the most precise threshold that reaches a recall, or the most sensitive that reaches a precision."""
    index = positive_class(goal, target.names, target.prior)
    name, is_positive = target.names[index], y == index
    if not is_positive.any():
        notice(f"No validation example is {name}, so no threshold can be chosen; it stays at 0.5.")
        return None
    # An example counts as positive at each level up to its own.
    levels, level_of = np.unique(outputs[:, index], return_inverse=True)
    hits, predicted = (np.bincount(level_of, weights)[::-1].cumsum()[::-1] for weights in (is_positive, None))
    recall, precision = hits / is_positive.sum(), hits / predicted
    if goal.recall:
        chosen = np.lexsort((precision, recall >= goal.recall))[-1]
    else:
        assert goal.precision
        chosen = np.lexsort((precision, recall, np.minimum(precision, goal.precision)))[-1]
    # Halfway down to the next example, so that rounding moves none across.
    probability = float(levels[chosen] + (levels[chosen - 1] if chosen else 0)) / 2
    has_missed = goal.precision and precision[chosen] < goal.precision
    missed = f"No threshold reaches a precision of {goal.precision}. " if has_missed else ""
    notice(
        f"{missed}The answer is {name} whenever its probability reaches {probability:.3g}. On validation, that gives "
        f"recall {recall[chosen]:.1%} and precision {precision[chosen]:.1%}."
    )
    return Threshold(positive=index, probability=probability)
