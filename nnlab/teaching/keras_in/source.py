"""A script or a notebook is parsed into cells of statements."""

import ast
import json
import re
import warnings
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path

from nnlab.errors import InputError
from nnlab.teaching.keras_in.values import Refusal

_LARGEST_SCRIPT = 1_000_000
_LARGEST_NOTEBOOK = 100_000_000  # Its pictures are stored in it.
_MAGIC = re.compile(r"^(\s*)(?:%%?time\b|(?:\w+\s*=\s*)?[%!?].*|[\w.]+\?{1,2}\s*$|pip install .*)\s*")
_PYTHON_CELL_MAGICS = ("%%time", "%%capture")


@dataclass(frozen=True)
class Cell:
    prefix: str
    """A line's number follows this in a message."""
    statements: list[ast.stmt]


def _parse(text: str, prefix: str) -> Cell:
    """A line is taken as a notebook's magic only if Python rejects it, since `% 2` may continue an expression."""
    lines = text.split("\n")
    while True:
        try:
            with warnings.catch_warnings(action="ignore"):
                return Cell(prefix, ast.parse("\n".join(lines)).body)
        except SyntaxError as error:
            number = min(error.lineno or 1, len(lines))
            magic = _MAGIC.match(lines[number - 1])
            if not magic:
                problem = f"this is not valid Python ({error.msg}). Correct the line, or delete it."
                raise Refusal(f"{prefix}{number}", problem) from None
            lines[number - 1] = magic[1] + (lines[number - 1][magic.end() :] or "pass")


def _read(path: Path, limit: int) -> bytes:
    if path.stat().st_size > limit:
        raise InputError(f"{path} is larger than {limit:,} bytes. Copy the model's code into a file of its own.")
    return path.read_bytes()


def read_script(path: Path) -> list[Cell]:
    return [_parse(decode_source(_read(path, _LARGEST_SCRIPT)), f"{path}:")]


def read_notebook(path: Path) -> list[Cell]:
    """Cells are numbered from the top, text cells included."""
    cells = []
    for number, cell in enumerate(json.loads(_read(path, _LARGEST_NOTEBOOK))["cells"], 1):
        text = "".join(cell["source"])
        is_other_language = text.lstrip().startswith("%%") and not text.lstrip().startswith(_PYTHON_CELL_MAGICS)
        if cell["cell_type"] == "code" and not is_other_language:
            cells.append(_parse(text, f"{path}, cell {number}, line "))
    return cells
