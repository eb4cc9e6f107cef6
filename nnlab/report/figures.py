"""The matplotlib pictures share their look, their fonts and the way that they are saved."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager, ft2font
from matplotlib.figure import Figure

from nnlab.console import notice
from nnlab.files import SIGNATURE, writing

BLUE, ORANGE, RED, GREY = "#2563eb", "#ea7a0c", "#dc2626", "#6b7280"
_DEFAULT_FONT = "DejaVu Sans"


def _fonts_for(texts: Iterable[str]) -> list[str]:
    """Returns the default font, then installed ones until every character is covered."""
    families = [_DEFAULT_FONT]
    missing = {ord(character) for text in texts for character in text if character.isprintable()}
    missing -= set(ft2font.FT2Font(font_manager.findfont(_DEFAULT_FONT)).get_charmap())
    # The fonts are searched afresh, since matplotlib's own list misses fonts installed after it was made.
    installed = font_manager.findSystemFonts() if missing else []
    for path in sorted(installed, key=lambda path: ("Regular" not in path, "Sans" not in path, path)):
        if not missing:
            break
        with suppress(RuntimeError, OSError):
            font = ft2font.FT2Font(path)
            if covered := missing & set(font.get_charmap()):
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                missing -= covered
    if missing:
        notice(f"No installed font has {chr(min(missing))}, so the picture shows boxes. Install one, such as Noto.")
    return families


def _signature(path: Path) -> dict[str, Any]:
    if path.suffix.lower() in (".jpg", ".jpeg"):
        return {"pil_kwargs": {"comment": SIGNATURE}}
    return {"metadata": {"Creator": SIGNATURE}}


@contextmanager
def figure(path: Path, width: float, height: float, texts: Iterable[str] = ()) -> Iterator[Figure]:
    """Saves the figure on leaving. `texts` are the user's words that it will show."""
    style = {
        "font.family": _fonts_for(texts),
        "font.size": 10,
        "text.parse_math": False,
        "text.usetex": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "grid.alpha": 0.25,
        "legend.frameon": False,
    }
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        drawing = Figure((width, height), dpi=120, layout="constrained")
        yield drawing
        with writing(path) as scratch:
            drawing.savefig(scratch, **_signature(path))
