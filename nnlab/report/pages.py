"""A run's report and a comparison are each one HTML file, with no script and nothing to fetch."""

import base64
import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from nnlab import __version__, charts
from nnlab.console import byte_size, duration
from nnlab.errors import InputError
from nnlab.files import write_text
from nnlab.formatting import format_answer
from nnlab.report import wording

PALETTE = ("#3b82f6", "#f08a1c", "#10a37f", "#d946a0", "#8b5cf6", "#b59a00", "#06a6c4", "#e5484d", "#7d8a2e", "#8d8d98")
_LARGEST_PICTURE = 160


@dataclass(frozen=True)
class Case:
    """A case is an example and what the model made of it."""

    name: str
    actual: str
    predicted: str
    confidence: float | None
    picture: str | None
    cells: Mapping[str, str] = field(default_factory=dict)


def picture(pixels: np.ndarray) -> str:
    """Returns a data URL that holds the picture. The pixels run from 0 to 1."""
    values = (np.nan_to_num(pixels).clip(0, 1) * 255).round().astype(np.uint8)
    image = Image.fromarray(values[..., 0] if values.shape[2:] == (1,) else values)
    image.thumbnail((_LARGEST_PICTURE, _LARGEST_PICTURE))
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def short_name(name: str) -> str:
    """A file is named by its folder and itself, without the rest of its owner's path."""
    path = PureWindowsPath(name)
    return "/".join(path.parts[-2:]) if path.anchor and len(path.parts) > 2 else name


def case_of(record: Mapping[str, Any], image: np.ndarray | None, cells: Mapping[str, str] | None = None) -> Case:
    actual, predicted = (format_answer(record[key]) for key in ("actual", "prediction"))
    shown = None if image is None else picture(image)
    return Case(short_name(record["id"]), actual, predicted, record.get("confidence"), shown, cells or {})


def stretched(maps: np.ndarray) -> list[str]:
    """Returns a picture of each map, from black at its own lowest value to white at its highest."""
    return [picture((values - values.min()) / (np.ptp(values) or 1)) for values in maps]


def regions(classes: np.ndarray) -> str:
    colours = np.array([list(bytes.fromhex(colour[1:])) for colour in PALETTE]) / 255
    return picture(colours[classes % len(PALETTE)])


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nnlab.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"bytes": byte_size, "duration": duration, "grouped": "{:,}".format}
    environment.globals |= {"palette": PALETTE, "plot": charts, "wording": wording, "version": __version__}
    return environment


def render(template: str, **facts: Any) -> str:
    page = _environment().get_template(template).render(**facts)
    return page.encode(errors="replace").decode()  # A file's name may not be valid Unicode.


def check_page_name(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"-o {path}: the page is HTML, so the name must end in .html.")


def write_page(path: Path, template: str, **facts: Any) -> None:
    write_text(path, render(template, **facts))
