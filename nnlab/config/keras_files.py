"""A Keras script, notebook or model file is told from a config by its name."""

from contextlib import suppress
from pathlib import Path

KERAS_FILES = {".py": "a script", ".ipynb": "a notebook", ".keras": "a Keras model", ".json": "a Keras model"}


def is_keras_file(name: str | Path) -> bool:
    """JSON is also YAML, so a .json file is Keras's only if it looks so."""
    path = Path(name)
    if path.suffix.lower() == ".json":
        with suppress(OSError), path.open("rb") as file:
            return b'"class_name"' in file.read(10_000)
        return False
    return path.suffix.lower() in (*KERAS_FILES, ".h5") and not path.is_dir()
