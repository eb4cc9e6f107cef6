"""A table file is handed to the reader of its format."""

import gzip
import json
import re
import zipfile
from collections.abc import Collection
from pathlib import Path

import polars as pl

from nnlab.console import notice
from nnlab.data.readers.archives import table_in
from nnlab.data.readers.request import ReadRequest
from nnlab.data.readers.tables import layout
from nnlab.data.readers.tables.grid import Grid, assemble
from nnlab.data.readers.tables.text import decode, read_text
from nnlab.errors import InputError, listing
from nnlab.files import check_unpacked_size, reading

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNREAD_FORMATS = {
    ".sav": "SPSS", ".dta": "Stata", ".sas7bdat": "SAS", ".rds": "R", ".rdata": "R", ".mat": "MATLAB", ".h5": "HDF5",
    ".hdf5": "HDF5", ".pkl": "pickle", ".pickle": "pickle", ".feather": "Feather", ".sqlite": "SQLite", ".db": "SQLite",
    ".numbers": "Apple Numbers", ".xml": "XML", ".pdf": "PDF", ".7z": "7-Zip", ".rar": "RAR", ".tar": "tar",
    ".tgz": "tar", ".bz2": "bzip2", ".xz": "xz",
}  # fmt: skip


def _read_parquet(path: Path) -> Grid:
    scan = pl.scan_parquet(path, glob=False)
    schema = scan.collect_schema()
    names = layout.name_columns(schema.names(), str(path))
    check_unpacked_size(path, 16 * len(names) * scan.select(pl.len()).collect().item())
    if nested := [name for name, kind in schema.items() if kind.is_nested() or kind in (pl.Binary, pl.Object)]:
        notice(f"Skipping the columns of {path} that are not numbers, text or dates: {listing(nested)}.")
    frame = scan.select(pl.nth([index for index, name in enumerate(schema) if name not in nested])).collect()
    columns = [
        column if column.dtype.is_numeric() else column.cast(pl.Int64 if column.dtype == pl.Duration else pl.String)
        for column in frame.get_columns()
    ]
    return assemble(str(path), frame.columns, columns, 1)


def _read_json(text: str, path: Path) -> Grid:
    """Reads a list of objects, or an object on each line. polars would give a column of mixed types one of them."""
    if not text.lstrip().startswith("["):  # Each object stays on its line, so that an error names the right one.
        text = "[" + re.sub(r"(?<=\S)(?=[ \t]*\n\s*\S)", ",", text) + "]"
    rows = json.loads(text)
    if not rows or not all(isinstance(row, dict) for row in rows):
        raise InputError(f"{path} is not a table: it needs an object for each row, with a key for each column.")
    names = list(dict.fromkeys(name for row in rows for name in row))
    check_unpacked_size(path, 16 * len(layout.name_columns(names, str(path))) * len(rows))
    columns = {}
    for name in names:
        cells = [row.get(name) for row in rows]
        types = set(map(type, cells)) - {type(None)}
        if float in types and types <= {int, float}:
            columns[name] = pl.Series(cells, dtype=pl.Float64, strict=False)
        elif not types & {list, dict}:
            columns[name] = pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
    if nested := [name for name in names if name not in columns]:
        notice(f"Skipping the columns of {path} that are not numbers, text or dates: {listing(nested)}.")
    if not columns:
        raise InputError(f"{path} is not a table: it needs an object for each row, with a key for each column.")
    return assemble(str(path), list(columns), list(columns.values()), 1)


def _content(path: Path) -> tuple[bytes, str]:
    """Returns a file's bytes and its suffix or, for an archive of one file, that file's."""
    suffix = path.suffix.lower()
    if suffix == ".gz":
        with gzip.open(path) as file:
            size = 0
            while chunk := file.read(2**24):
                size += len(chunk)
                check_unpacked_size(path, 2 * size)
            file.seek(0)
            return file.read(), Path(path.stem).suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            member = table_in(archive, path)
            check_unpacked_size(path, 2 * member.file_size)
            return archive.read(member), Path(member.filename).suffix.lower()
    check_unpacked_size(path, 2 * path.stat().st_size)
    return path.read_bytes(), suffix


def _read(path: Path, known_names: Collection[str], request: ReadRequest) -> Grid:
    if path.suffix.lower() in _WORKBOOKS:
        from nnlab.data.readers.tables.workbook import read_workbook

        return read_workbook(path, known_names, request.data.sheet, request.checks_rows)
    if path.suffix.lower() in (".parquet", ".pq"):
        return _read_parquet(path)
    content, suffix = (b"", path.suffix.lower()) if path.suffix.lower() in _UNREAD_FORMATS else _content(path)
    if suffix in _UNREAD_FORMATS:
        raise InputError(
            f"{path} is in the {_UNREAD_FORMATS[suffix]} format, which nnlab does not read. "
            "Unpack it, or save it as CSV."
        )
    if suffix in (*_WORKBOOKS, ".parquet", ".npy", ".npz"):
        raise InputError(f"{path} holds a {suffix} file. Unpack it first.")
    text = decode(content, path, request.data.encoding)
    del content
    if suffix in (".json", ".jsonl", ".ndjson"):
        return _read_json(text, path)
    return read_text(text, path, known_names, request.checks_rows)


def read_grid(path: Path, known_names: Collection[str], request: ReadRequest) -> Grid:
    """`known_names` are columns that the caller will ask for; they mark the header row."""
    with reading(path, "a table"):
        try:
            return _read(path, known_names, request)
        except pl.exceptions.PanicException as panic:  # It is no Exception, so `reading` would let it through.
            raise ValueError(str(panic)) from None
