"""Cells may carry quotes, a unit or a marker for "missing". Training finds these, and the run stores them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl

from nnlab.console import notice
from nnlab.data.readers.tables.columns import as_text, is_missing
from nnlab.errors import listing, quoted
from nnlab.preprocessing.labels import are_cased_codes
from nnlab.preprocessing.raw import MAX_CATEGORIES, Labels, name_key

_MARKERS = (-99999, -9999, -999.9, -999, -200, -99.9, -99, 999, 999.9, 9999, 99999, 999999)
_MARKER_SPELLINGS = [
    f"{space}{spelling}"
    for marker in _MARKERS
    for plain in (f"{marker:g}", f"{marker:.1f}", f"{marker:.2f}", f"{marker:.3f}")
    for spelling in (plain, plain.replace(".", ","))
    for space in ("", " ")
]
_UNIT = r"^[-+−]?[0-9][0-9.,]* ?([\p{L}°µ][\p{L}°²³/]{0,9})$"
_SAMPLED_CELLS = 500
_FEWEST_MEASUREMENTS = 11
_FEWEST_OF_A_SPELLING = 10


def _sample(cells: pl.Series) -> pl.Series:
    sample = cells.gather_every(1 + len(cells) // _SAMPLED_CELLS)
    return sample.filter(~is_missing(sample, "number")).cast(pl.String).str.strip_chars()


def without_single_quotes(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String or not cells.str.starts_with("'").any():
        return cells
    return cells.str.replace(r"^'([^']*)'$", "$1")


def without_stray_periods(classes: pl.Series) -> pl.Series:
    """Beside "dog", a "dog." is the same class."""
    names = set(classes.drop_nulls().unique().head(2 * MAX_CATEGORIES))
    stray = {name: name[:-1] for name in sorted(names) if name.endswith(".") and name[:-1] in names}
    if stray:
        notice(f"In {quoted(classes.name)}, reading {listing([f'{old} as {new}' for old, new in stray.items()], 5)}")
    return classes.replace(stray)


def find_unit(cells: pl.Series) -> str | None:
    """Returns the unit that follows every number, as in 12.5 kg. A few values, such as 36 months, are categories."""
    sample = _sample(cells)
    units = sample.str.extract(_UNIT)
    usual = units.drop_nulls().mode()
    is_measured = sample.n_unique() >= _FEWEST_MEASUREMENTS and len(usual) == 1
    return usual[0] if is_measured and (units == usual[0]).sum() >= 0.9 * len(sample) else None


def without_unit(cells: pl.Series, unit: str) -> pl.Series:
    return cells.str.replace(rf"([0-9]) ?{re.escape(unit)}\s*$", "$1") if cells.dtype == pl.String else cells


def _roughly(cells: pl.Series) -> pl.Series:
    """A marker has no thousands, so either mark is its decimal mark."""
    text = cells.str.strip_chars().str.replace_many([",", "−"], [".", "-"]) if cells.dtype == pl.String else cells
    return text.cast(pl.Float64, strict=False)


def find_markers(cells: pl.Series) -> tuple[str, ...]:
    """Returns values such as -999 that occur repeatedly, and lie well clear of all the others."""
    spellings = pl.Series(_MARKER_SPELLINGS) if cells.dtype == pl.String else pl.Series(_MARKERS, dtype=pl.Float64)
    if cells.cast(spellings.dtype).is_in(spellings.implode()).sum() < 2:
        return ()
    values = _roughly(cells).drop_nulls().drop_nans().to_numpy()
    rest = np.unique(values[~np.isin(values, _MARKERS)])
    if len(rest) < 5:
        return ()
    low, high, width = rest[0], rest[-1], np.ptp(rest)
    least = -width / 20 if low >= 0 else low - width
    clear = (marker for marker in _MARKERS if marker < least or marker > high + width)
    return tuple(f"{marker:g}" for marker in clear if np.count_nonzero(values == marker) > 1)


def are_markers(cells: pl.Series, markers: Sequence[str]) -> pl.Series:
    numbers = _roughly(pl.Series(markers, dtype=pl.String)).drop_nulls()
    is_word = cells.cast(pl.String).str.strip_chars().str.to_lowercase().is_in([one.lower() for one in markers])
    return (is_word | _roughly(cells).is_in(numbers.implode())).fill_null(False)


def _differ_in_target(first: np.ndarray, second: np.ndarray) -> bool:
    error = np.sqrt(np.vstack([first, second]).var(axis=0) * (1 / len(first) + 1 / len(second)))
    return bool((abs(first.mean(axis=0) - second.mean(axis=0)) > 4.5 * error + 1e-12).any())


def keeps_case(cells: pl.Series, labels: Labels | None) -> bool:
    """Letter case is mere spelling, unless the values are codes like Bb and bb, or the target tells spellings apart."""
    distinct = as_text(cells.unique()).drop_nulls().unique()
    if distinct.str.to_lowercase().n_unique() == len(distinct) or len(distinct) > 2 * MAX_CATEGORIES:
        return False
    if are_cased_codes(distinct.to_list()):
        return True
    if labels is None:
        return False
    targets = labels.values[:, None] == np.arange(10) if labels.classes else labels.values
    rows = pl.DataFrame({"text": as_text(cells)}).with_row_index().drop_nulls().group_by("text").agg("index")
    spellings = defaultdict(list)
    for text, own in rows.filter(pl.col("index").list.len() >= _FEWEST_OF_A_SPELLING).iter_rows():
        spellings[name_key(text)].append(targets[own])
    # Files that were joined together differ in spelling and in target alike, so only short codes count.
    pairs = (pair for key, found in spellings.items() if len(key) <= 3 for pair in combinations(found, 2))
    return any(_differ_in_target(*pair) for pair in pairs)


def merged_spellings(cells: pl.Series) -> list[str]:
    """Lists the categories that are spelt in several ways, each with its spellings."""
    distinct = as_text(cells.unique()).drop_nulls().unique().sort()
    spellings = defaultdict(list)
    for text in distinct.head(2 * MAX_CATEGORIES):
        spellings[name_key(text)].append(text)
    return [" = ".join(found) for found in spellings.values() if len(found) > 1]


def usual_spellings(cells: pl.Series) -> dict[str, str]:
    """Returns the commonest spelling of each category that is not simply in lower case."""
    counts = as_text(cells.head(100_000)).drop_nulls().alias("text").value_counts()
    usual: dict[str, str] = {}
    for text in counts.sort("count", "text", descending=[True, False])["text"].head(MAX_CATEGORIES):
        usual.setdefault(name_key(text), text)
    return {key: text for key, text in usual.items() if key != text}
