"""`nnlab import` writes the config of a Keras script, notebook or model file."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from nnlab.config import messages
from nnlab.config.file import ConfigFile, Origin, load_config
from nnlab.config.overrides import apply_override
from nnlab.config.sections import Config
from nnlab.console import notice
from nnlab.errors import InputError, KeyPath
from nnlab.files import check_is_new, reading, write_text
from nnlab.model.plan import Plan, make_plan, walk
from nnlab.training.checks import stated_shape

_KINDS = {".py": "a script", ".ipynb": "a notebook", ".keras": "a Keras model", ".json": "a Keras model"}


@dataclass(frozen=True)
class _KerasOrigin(Origin):
    """A setting comes from a line of a script, a cell of a notebook, or a layer of a model file."""

    places: dict[KeyPath, str] = field(default_factory=dict)

    def where(self, key: KeyPath) -> str:
        starts = (key[:length] for length in range(len(key), 0, -1))
        place = next((self.places[start] for start in starts if start in self.places), str(self.path))
        return self.override_of(key) or place


@dataclass(frozen=True)
class Import:
    file: ConfigFile
    text: str
    notes: list[str]
    plan: Plan | None
    """There is none while the input's shape is unknown."""


def is_keras_file(name: str | Path) -> bool:
    """JSON is also YAML, so a .json file is Keras's only if it looks so."""
    path = Path(name)
    if path.suffix.lower() == ".json":
        with suppress(OSError), path.open("rb") as file:
            return b'"class_name"' in file.read(10_000)
        return False
    return path.suffix.lower() in (*_KINDS, ".h5") and not path.is_dir()


def read_keras_file(path: Path, overrides: Sequence[str] = (), model: str | None = None) -> Import:
    from nnlab.teaching.keras_in import choice, document, saved, source, statements

    suffix = path.suffix.lower()
    if suffix not in _KINDS:
        advice = " Save the model again, as a .keras file." if suffix == ".h5" else ""
        raise InputError(f"{path}: nnlab imports .py, .ipynb and .keras files, and the .json of to_json().{advice}")
    with reading(path, _KINDS[suffix]):
        if suffix in (".py", ".ipynb"):
            library = statements.follow(source.read_script(path) if suffix == ".py" else source.read_notebook(path))
            found = document.as_config(choice.choose_model(library.models, model, path), library.seed, library.notes)
        else:
            found = document.as_config(saved.read_saved(path))
    settings = copy.deepcopy(found.document)
    origin = _KerasOrigin(path, {}, {apply_override(settings, text): text for text in overrides}, found.places)
    try:
        file = ConfigFile(Config.model_validate(settings), origin, None, (str(path), *overrides))
    except ValidationError as failure:
        problems = messages.explain(failure, settings)[:10]
        raise InputError("\n".join(f"{origin.where(key)}: {text}" for key, text in problems)) from None
    with file.locating():
        shape = stated_shape(file.config)
        plan = make_plan(file.config.model.layers, shape) if shape else None
    ranks = {node.path: len(node.shape) for node in walk(plan.nodes)} if plan else {}
    for key, axis in found.axes.items():
        if axis != ranks.get(key):
            raise InputError(f"{origin.where(key)}: nnlab concatenates along the last axis only. Write axis=-1.")
    return Import(file, found.as_yaml(f"Imported from {path.name}."), found.notes, plan)


def load_model_file(name: str | Path, overrides: Sequence[str] = ()) -> ConfigFile:
    """Loads a config or, if the name is that of a Keras file, the config that `nnlab import` would write."""
    if not is_keras_file(name):
        return load_config(name, overrides)
    found = read_keras_file(Path(name), overrides)
    for note in found.notes:
        notice(note)
    return found.file


def import_model(path: Path, output: Path | None = None, model: str | None = None) -> tuple[Path, Import]:
    output = output or Path(f"{path.stem}.yaml")
    check_is_new(output)
    found = read_keras_file(path, model=model)
    write_text(output, found.text)
    return output, found
