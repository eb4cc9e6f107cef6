"""A zip file holds one table, or folders of images or texts, which are unpacked into the cache."""

import hashlib
import zipfile
from functools import partial
from pathlib import Path

from nnlab.cache import find_entry, make_entry
from nnlab.data.readers.images.file import SUFFIXES
from nnlab.data.readers.texts import TEXT_SUFFIXES
from nnlab.errors import InputError, listing
from nnlab.files import check_zip_size, reading

_TABLES = (".csv", ".tsv", ".data", ".jsonl", ".xlsx", ".parquet")


def _members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    files = (member for member in archive.infolist() if not member.is_dir())
    return [one for one in files if "__MACOSX" not in one.filename and not Path(one.filename).name.startswith(".")]


def table_in(archive: zipfile.ZipFile, path: Path) -> zipfile.ZipInfo:
    members = _members(archive)
    tables = [member for member in members if member.filename.lower().endswith(_TABLES)] or members
    if len(tables) != 1:
        found = listing([member.filename for member in tables]) or "nothing"
        raise InputError(f"{path} holds {found}. Unpack it, and name the one table to read.")
    return tables[0]


def unpacked_folders(path: Path) -> Path | None:
    """Returns the folder that the archive was unpacked into, if it holds mostly images or text files."""
    with reading(path, "a zip file"), zipfile.ZipFile(path) as archive:
        members = _members(archive)
        images, texts = (
            sum(one.filename.lower().endswith(ends) for one in members) for ends in (SUFFIXES, TEXT_SUFFIXES)
        )
        # One text file is a table, and a few more may be its notes.
        if 2 * max(images, texts if texts > 5 else 0) <= len(members):
            return None
        check_zip_size(path)
        contents = repr([(member.filename, member.CRC) for member in members]).encode()
        name = "-".join(hashlib.sha256(part).hexdigest()[:16] for part in (bytes(path.resolve()), contents))
        # zipfile drops drives, leading slashes and "..", and makes no links, so nothing lands outside.
        return find_entry("unpacked", name) or make_entry(
            "unpacked", name, partial(archive.extractall, members=members)
        )
