"""A near-perfect score is more often a leak than a triumph, so the column behind it is named."""

import numpy as np

from nnlab.inference.predictor import Predictor
from nnlab.preprocessing.encoders.base import Span
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads.base import Metrics

_NEAR_PERFECT = 0.99
_MOST_ROWS = 500
_MOST_COLUMNS = 300


def decisive_column(predictor: Predictor, examples: Examples, metrics: Metrics) -> str | None:
    """Returns the column without which a near-perfect model loses at least half of its lead over the baseline."""
    head, spans = predictor.head, predictor.preprocessor.inputs.feature_spans()
    score, baseline = metrics[head.headline], metrics["baseline"][head.headline]
    if (
        score is None
        or head.headline_is_error
        or not head.has_targets
        or score < _NEAR_PERFECT
        or 1 - score >= (1 - baseline) / 10
        or not 1 < len(predictor.preprocessor.inputs.column_kinds) <= _MOST_COLUMNS
    ):
        return None
    random = np.random.RandomState(0)
    picked = random.permutation(len(examples))[:_MOST_ROWS]
    x, y = examples.x(picked).reshape(len(picked), -1), examples.y[picked]

    def score_when_shuffled(span: Span) -> float:
        shuffled = x.copy()
        shuffled[:, span] = np.roll(x[:, span], 1, axis=0)
        logits = predictor.logits(Examples(shuffled, np.arange(len(y)), examples.shape, y, str))
        return float(head.example_scores(head.outputs(logits), y).mean())

    scores = {name: score_when_shuffled(span) for name, span in spans.items()}
    worst = min(scores, key=scores.__getitem__)
    return worst if scores[worst] < (score + baseline) / 2 else None
