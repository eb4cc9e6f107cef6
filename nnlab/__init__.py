"""nnlab checks, trains and uses neural networks that are described in YAML."""

from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"
__all__ = ["Run", "fit", "load", "summary", "train"]

if TYPE_CHECKING:
    from nnlab.api import Run, fit, load, summary, train


def __getattr__(name: str) -> Any:
    """The Python interface is imported at its first use, so that `import nnlab` is instant."""
    if name not in __all__:
        raise AttributeError(f"module 'nnlab' has no attribute {name!r}")
    from nnlab import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
