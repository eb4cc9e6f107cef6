"""A config is kept with where it came from, so that every error can name its line."""

import codecs
import copy
import os
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import ValidationError

from nnlab.config import messages, yaml_text
from nnlab.config.answer_text import quote_answers
from nnlab.config.keras_files import is_keras_file
from nnlab.config.keras_names import absent_data_set
from nnlab.config.open_lengths import INPUT, open_shape
from nnlab.config.overrides import apply_override
from nnlab.config.respelling import Draft, respell
from nnlab.config.sections import Config, Data
from nnlab.errors import InputError, KeyPath, MissingSet, SettingError, suggest
from nnlab.files import reading
from nnlab.model.layers.expect import OpenShape
from nnlab.shell import command_line, quote

RUN_CONFIG, RUN_EXTENSION = "config.yaml", ".extension"
_MOST_FOLDERS_UP = 4
_SOURCE = ("data", "source")
_PACKAGE = Path(__file__).parents[1]
# A wheel holds the configs inside the package; a checkout, beside it.
BUNDLED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def _moved_along(path: str, run: Path) -> Path | None:
    """Finds data that was moved together with its run, perhaps from another system, by the end of its old path."""
    _, *parts = PureWindowsPath(path).parts
    for start, folder in product(range(len(parts)), run.parents[:_MOST_FOLDERS_UP]):
        if os.path.exists(moved := folder.joinpath(*parts[start:])):  # noqa: PTH110
            return moved
    return None


@dataclass(frozen=True)
class Origin:
    """An origin knows where each setting was written: on a line of the file, or on the command line."""

    path: Path
    lines: dict[KeyPath, int]
    overrides: dict[KeyPath, str] = field(default_factory=dict)

    def override_of(self, key: KeyPath) -> str | None:
        return next((text for path, text in reversed(self.overrides.items()) if key[: len(path)] == path), None)

    def where(self, key: KeyPath) -> str:
        if override := self.override_of(key):
            return override
        if key not in self.lines:
            for path, text in self.overrides.items():
                if path[: len(key)] == key:
                    return text
        while key and key not in self.lines:
            key = key[:-1]
        return f"{self.path}:{self.lines[key]}" if key else str(self.path)

    def resolve(self, key: KeyPath, path: str) -> Path:
        """A path in the file is relative to the file; one typed as an override, to where it was typed."""
        base = Path.cwd() if self.override_of(key) else self.path.parent
        stated = Path(os.path.abspath(base / os.path.expanduser(path)))  # noqa: PTH100, PTH111 - these never raise
        is_of_run = self.path.name == RUN_CONFIG and not self.override_of(key)
        if is_of_run and PureWindowsPath(path).anchor and not os.path.exists(stated):  # noqa: PTH110
            return _moved_along(path, self.path.parent.resolve()) or stated
        return stated


@dataclass(frozen=True)
class ConfigFile:
    config: Config
    origin: Origin
    as_written: Config | None = None
    """This is the config before its overrides, if there are any and it is valid without them."""
    arguments: tuple[str, ...] = ("CONFIG",)
    """The user named the config and its overrides with these words."""
    given_name: str | None = None
    open_input: OpenShape | None = None
    """This is the input's shape if it leaves a length open, in which case `config.model.input` is None."""
    document: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """These are the settings that the author gave, in the author's order."""

    @property
    def name(self) -> str:
        path = self.origin.path
        folder = path.resolve().parent
        run = folder.parent if folder.name == RUN_EXTENSION else folder
        return self.given_name or (run.name if path.name == RUN_CONFIG else path.stem)

    def changed(self, **sections: Any) -> "ConfigFile":
        return replace(self, config=self.config.model_copy(update=sections))

    def with_absolute_paths(self, built_in: Container[str]) -> "ConfigFile":
        data = self.config.data
        if data is None:
            return self
        if advice := self.absent_data_set:
            raise InputError(f"{self.origin.where(_SOURCE)}: {SettingError(_SOURCE, advice)}")
        paths = {}
        for key in ("source", "validation", "test", "images"):
            value = getattr(data, key)
            if isinstance(value, str) and value not in built_in:
                paths[key] = str(self.origin.resolve(("data", key), value))
        return self.changed(data=data.model_copy(update=paths))

    @property
    def absent_data_set(self) -> str | None:
        """This says how to get the data, if the source is one of Keras's sets that is not built in."""
        data, model = self.config.data, self.config.model
        length = model.input[0] if model.input else None
        advice = data and absent_data_set(data.source, model.layers[0].vocabulary_size, length)
        return advice if data and advice and not self.origin.resolve(_SOURCE, data.source).exists() else None

    @contextmanager
    def locating(self) -> Iterator[None]:
        try:
            yield
        except SettingError as error:
            raise InputError(f"{self.origin.where(error.path)}: {error}") from None
        except MissingSet as error:
            command = command_line("nnlab", "train", *self.arguments)
            raise InputError(str(error).replace(error.COMMAND, command)) from None


def configs_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.suffix.lower() in (".yaml", ".yml"))


def find_config(name: str | Path) -> Path:
    """Returns the path of a config file, of a run folder's config, or of the bundled config with this name."""
    path = Path(name)
    for candidate in (path, path / RUN_CONFIG, Path(f"{name}.yaml")):
        if candidate.is_file():
            return candidate
    bundled = {config.stem: config for config in configs_in(BUNDLED)}
    if str(name) in bundled:
        return bundled[str(name)]
    advice = suggest(path.name, [config.name for config in configs_in(path.parent)])
    if not advice.startswith("Did"):
        advice = suggest(path.stem, bundled)
    raise InputError(f"{name}: there is no such config file, and no bundled config of that name. {advice}")


def read_text(path: Path) -> str:
    with reading(path, "a config"), path.open("rb") as file:
        content = file.read(yaml_text.MAX_BYTES + 1)
    if len(content) > yaml_text.MAX_BYTES:
        raise InputError(f"{path}: larger than {yaml_text.MAX_BYTES:,} bytes, the limit for a config.")
    try:
        return content.decode("utf-16" if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeError:
        raise InputError(f"{path}: this is not text in UTF-8. Save it as UTF-8.") from None


def _parse(text: str, path: Path) -> tuple[Any, dict[KeyPath, int]]:
    try:
        return yaml_text.parse(text, str(path))
    except InputError:
        with suppress(InputError):
            return yaml_text.parse(quote_answers(text), str(path))
        raise


def _respell(draft: Draft, path: Path) -> None:
    try:
        respell(draft)
    except SettingError as error:
        raise InputError(f"{Origin(path, draft.lines, draft.overrides).where(error.path)}: {error}") from None


def read_draft(text: str, path: Path) -> Draft:
    """Returns the text's settings in nnlab's own spelling, not yet validated."""
    document, lines = _parse(text, path)
    if not isinstance(document, dict):
        raise InputError(
            f"{path}: this is not a config. A config is a YAML file with a model: section; "
            "`nnlab init DATA` writes one for your data."
        )
    draft = Draft(document, path.parent, lines)
    _respell(draft, path)
    return draft


def validated(draft: Draft, path: Path) -> ConfigFile:
    origin = Origin(path, draft.lines, draft.overrides)
    settings = replace(draft, document=copy.deepcopy(draft.document))
    # One that is still here has no data to split.
    settings.section(("train",)).pop("validation_split", None)
    if open_input := open_shape(settings.get(INPUT)):
        del settings.document["model"]["input"]
    try:
        config = Config.model_validate(settings.document)
    except ValidationError as failure:
        problems = messages.explain(failure, settings.document)[:10]
        raise InputError("\n".join(f"{origin.where(key)}: {text}" for key, text in problems)) from None
    return ConfigFile(config, origin, open_input=open_input, document=draft.document)


def load_config(name: str | Path, overrides: Sequence[str] = ()) -> ConfigFile:
    path = find_config(name)
    if is_keras_file(path):
        raise InputError(f"{path} is a Keras file. Write its config first, and use that: nnlab import {quote(path)}")
    draft = read_draft(read_text(path), path)
    as_written = None
    if overrides:
        with suppress(InputError):
            as_written = validated(draft, path).config
    draft.is_overriding = True
    for text in overrides:
        draft.overrides[apply_override(draft.document, text)] = text
        _respell(draft, path)
    return replace(validated(draft, path), as_written=as_written, arguments=(str(name), *overrides))


def as_document(config: Config) -> dict[str, Any]:
    """Returns only the settings that were given, as plain lists and dicts."""
    return config.model_dump(mode="json", exclude_unset=True, exclude_none=True)


def without_expectations(section: Any) -> Any:
    """Returns a document's section without its hand calculations, which other sizes would outdate."""
    if isinstance(section, list):
        return list(map(without_expectations, section))
    if isinstance(section, dict):
        return {key: without_expectations(value) for key, value in section.items() if key != "expect"}
    return section


def with_document(file: ConfigFile, document: dict[str, Any]) -> ConfigFile:
    """Returns another config in the file's place. The paths in the document must be absolute."""
    draft = Draft(dict(document), file.origin.path.parent, is_overriding=True)
    _respell(draft, file.origin.path)
    return validated(draft, file.origin.path)


def data_from_options(settings: dict[str, Any]) -> Data:
    try:
        return Data.model_validate(settings)
    except ValidationError as failure:
        raise InputError(messages.explain(failure, settings)[0][1]) from None


def _without_empty_expectations(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_empty_expectations(item) for key, item in value.items() if (key, item) != ("expect", {})}
    return [_without_empty_expectations(item) for item in value] if isinstance(value, list) else value


def to_yaml(config: Config) -> str:
    """Returns every setting as YAML, defaults included, so that a later release's defaults cannot change it."""
    return yaml_text.dump(_without_empty_expectations(config.model_dump(mode="json", exclude_none=True)))


def _file_name(path: Any) -> Any:
    return PureWindowsPath(path).name if isinstance(path, str) and PureWindowsPath(path).anchor else path


def to_short_yaml(config: Config) -> str:
    """Returns the settings that differ from the defaults, with only the name of each file, for others to read."""
    document = config.model_dump(mode="json", exclude_defaults=True, exclude_none=True)
    model = document["model"]
    for section in (document.get("data", {}), model.get("transfer", {}), model["layers"][0]):
        for key in section.keys() & {"source", "validation", "test", "images", "run", "backbone"}:
            section[key] = _file_name(section[key])
    return yaml_text.dump(_without_empty_expectations(document))
