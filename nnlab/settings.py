"""Every settings class builds on the base class and the field types here.

Values arrive from YAML as text and each field converts its own, so `1e-4` is a number where a
number belongs and `no` is text where a name belongs.
"""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Annotated, Any, Union, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from nnlab.errors import quoted, suggest

Size = Annotated[int, Field(ge=1, le=10**9)]
Whole = Annotated[int, Field(ge=0, le=10**9)]
Number = Annotated[float, Field(ge=-1e30, le=1e30)]
Positive = Annotated[float, Field(gt=0, le=1e30)]
NonNegative = Annotated[float, Field(ge=0, le=1e30)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(gt=0, le=1)]


class Settings(BaseModel):
    # Validators are built on first use, to start quickly; `model_construct` makes defaults without one.
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict) or _keys_of(cls).issuperset(given):
            return given
        for key in given:
            if key not in _keys_of(cls):
                if ":" in key or "=" in key:
                    raise problem_at(key, _missing_space(key))
                owner = cls.model_config.get("title") or cls.__name__
                advice = suggest(key, cls.model_fields)
                if key.isdigit():
                    advice = "Inside { }, a comma starts a new setting: write numbers without commas."
                raise problem_at(key, f"{owner} has no setting {quoted(key)}. {advice}")
        return given


@cache
def _keys_of(settings: type[Settings]) -> set[str | None]:
    return {*settings.model_fields, *(field.alias for field in settings.model_fields.values() if field.alias)}


def problem_at(key: str, text: str) -> PydanticCustomError:
    """Returns an error about a whole section that points at the line of one of its keys."""
    return PydanticCustomError("section", "{text}", {"key": key, "text": text})


class UnknownName(ValueError):
    """A name is none of the choices of its kind."""

    def __init__(self, name: str, kind: str, advice: str) -> None:
        super().__init__(f"there is no {kind} {quoted(name)}. {advice}")
        self.name, self.kind = name, kind


def _missing_space(text: str) -> str:
    mended = re.sub(r" *[:=] *", ": ", text[:100])
    return f"YAML needs a colon and a space after each setting's name. Write {quoted(mended)}, not {quoted(text)}."


def spelling(name: str) -> str:
    """Returns a name without what does not tell it from others: letter case, underscores, hyphens and spaces."""
    return name.replace("_", "").replace("-", "").replace(" ", "").casefold()


def canonical(given: Any, names: Iterable[str], kind: str, aliases: Mapping[str, str] | None = None) -> str:
    """Returns the name that `given` spells, whatever its letter case and underscores."""
    known = {name: name for name in names}
    for written, name in (known | dict(aliases or {})).items():
        if spelling(written) == spelling(str(given)):
            return name
    if ":" in str(given):
        raise ValueError(_missing_space(str(given)))
    raise UnknownName(str(given), kind, suggest(str(given), known))


def named(choices: Any, kind: str, aliases: Mapping[str, str] | None = None) -> BeforeValidator:
    """Lets a `Literal` field take any spelling of its choices."""
    names = get_args(choices)
    return BeforeValidator(lambda given: given if given in names else canonical(given, names, kind, aliases))


def typed(classes: Any, kind: str, aliases: Mapping[str, str] | None = None) -> BeforeValidator:
    """Lets a union of sections be given as `{type: Name, ...}` or as just the name."""
    members = get_args(classes) or (classes,)
    names = [name for member in members for name in get_args(member.model_fields["type"].annotation)]

    def expand(given: Any) -> Any:
        if isinstance(given, Settings):
            return given
        section = given if isinstance(given, dict) else {"type": given}
        if section.get("type") is None:
            if joined := [key for key in section if ":" in key or "=" in key]:
                raise ValueError(_missing_space(joined[0]))
            raise ValueError(f"needs a type, such as {{type: {names[0]}}}.")
        if not isinstance(section["type"], str):
            raise ValueError(f"expected one {kind}, such as {{type: {names[0]}}}, but found a list or section.")
        return section | {"type": canonical(section["type"], names, kind, aliases)}

    return BeforeValidator(expand, json_schema_input_type=Union[classes, str])  # noqa: UP007


def as_list(item: Any, repeat: int = 1) -> BeforeValidator:
    """Lets a list be given as a single value."""
    return BeforeValidator(
        lambda given: given if isinstance(given, list | tuple) else [given] * repeat,
        json_schema_input_type=item | list[item],
    )
