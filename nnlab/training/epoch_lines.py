"""Each epoch is reported in one line on standard error."""

import time

from nnlab.console import duration, status
from nnlab.runs.checkpoint import Epoch

_ALWAYS_SHOWN = 50
_SECONDS_BETWEEN_LINES = 0.25


class EpochLines:
    """Where hundreds of epochs pass in a second, some lines are left out; history.csv has them all."""

    def __init__(self, epochs: int, may_stop_early: bool) -> None:
        self._epochs, self._may_stop_early = epochs, may_stop_early
        self._shown_at = 0.0

    def __call__(self, epoch: Epoch) -> None:
        number, now = int(epoch["epoch"]), time.perf_counter()
        if self._epochs > _ALWAYS_SHOWN and number < self._epochs and now - self._shown_at < _SECONDS_BETWEEN_LINES:
            return
        self._shown_at = now
        parts = [f"epoch {number:>{len(str(self._epochs))}}/{self._epochs}"]
        for prefix, label in (("", ""), ("val_", "validation ")):
            if f"{prefix}loss" in epoch:
                parts.append(f"{label}loss {epoch[f'{prefix}loss']:.4f}")
            if f"{prefix}accuracy" in epoch:
                parts.append(f"accuracy {epoch[f'{prefix}accuracy']:6.2%}")
        if epoch["seconds"] >= 0.05:
            parts.append(duration(epoch["seconds"]))
        # The first epoch's time includes building the graph, unless it is long enough not to matter.
        left = epoch["seconds"] * (self._epochs - number)
        if left >= 5 and (number > 1 or epoch["seconds"] > 5):
            parts.append(f"at most {duration(left)} left" if self._may_stop_early else f"{duration(left)} left")
        status("  ".join(parts))
