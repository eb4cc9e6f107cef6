"""These lines have pandas read a table from the sheet and the row where nnlab finds it, under the same names."""

from pathlib import Path
from typing import Any

from nnlab.config.sections import Data
from nnlab.console import gathering_notices
from nnlab.data.readers.request import ReadRequest
from nnlab.data.readers.tables.formats import read_grid
from nnlab.data.readers.tables.grid import Grid
from nnlab.errors import SettingError
from nnlab.preprocessing.encoders.table import TableEncoder
from nnlab.teaching.keras_out.code import comment, statement


def _header_options(grid: Grid) -> dict[str, Any]:
    if grid.renamed:
        return {"header": None, "skiprows": grid.first_row - 1, "names": list(grid.renamed)}
    return {"skiprows": grid.first_row - 2} if grid.first_row > 2 else {}


def _text_options(grid: Grid, data: Data, table: TableEncoder) -> dict[str, Any]:
    options: dict[str, Any] = {"skipinitialspace": True}
    options |= {"sep": r"\s+" if grid.separator == " " else grid.separator} if grid.separator != "," else {}
    options |= {"decimal": ","} if table.decimal == "," else {}
    options |= {"encoding": data.encoding} if data.encoding else {}
    return options


def _reader(path: Path, grid: Grid, data: Data, table: TableEncoder) -> tuple[str, dict[str, Any], str]:
    """Returns the function of pandas, its options, and the packages that it needs."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".parquet", ".pq"):
        return "read_parquet", {}, "pandas pyarrow"
    if suffix in (".json", ".jsonl", ".ndjson"):
        return "read_json", {} if suffix == ".json" else {"lines": True}, "pandas"
    options = _header_options(grid)
    options |= {"na_values": {name: list(own) for name, own in table.markers.items()}} if table.markers else {}
    if grid.sheet:
        return "read_excel", {"sheet_name": grid.sheet, "engine": "calamine", **options}, "pandas python-calamine"
    return "read_csv", _text_options(grid, data, table) | options, "pandas"


def reading_lines(variable: str, source: str, data: Data, table: TableEncoder, needed: list[str]) -> list[str]:
    path = Path(source)
    if path.suffix.lower() == ".zip":
        raise SettingError(("data", "source"), f"a script cannot read a table inside {source}. Unpack it first.")
    with gathering_notices():  # They were shown when the data was loaded.
        grid = read_grid(path, needed, ReadRequest(data))
    function, options, packages = _reader(path, grid, data, table)
    lines = comment(f"Reading this file needs: pip install {packages}")
    lines += statement(f"{variable} = pd.{function}", source, **options)
    spellings = dict(zip(grid.spellings(needed), needed, strict=True))
    if others := {own: name for own, name in spellings.items() if own != name}:
        lines += statement(f"{variable} = {variable}.rename", columns=others)
    return lines
