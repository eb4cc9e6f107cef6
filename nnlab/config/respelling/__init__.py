"""Rewrites Keras's spellings in a parsed config as nnlab's own, before the config is validated."""

from nnlab.config.respelling.draft import Draft
from nnlab.config.respelling.layers import respell_layers
from nnlab.config.respelling.training import point_to_places, respell_training
from nnlab.config.respelling.values import respell_values

__all__ = ["Draft", "respell"]


def respell(draft: Draft) -> None:
    """Changes the draft in place, or raises `SettingError` with the edit to make. A second pass changes nothing."""
    respell_values(draft)
    respell_layers(draft)
    respell_training(draft)
    point_to_places(draft)
