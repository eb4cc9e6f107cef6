"""The `tune` section gives a range or a list of choices for any dotted key."""

from typing import Annotated, Any, Self

from pydantic import ConfigDict, PlainSerializer, PlainValidator, ValidationError, model_validator

from nnlab.config import messages
from nnlab.settings import Number, Settings


class Range(Settings):
    """Any number between two ends; whole numbers where the setting takes only those."""

    model_config = ConfigDict(title="a range")

    low: Number
    high: Number
    log: bool | None = None
    """Whether each power of ten is as likely. Default: true if high is at least ten times low."""

    @property
    def is_logarithmic(self) -> bool:
        return 0 < 10 * self.low <= self.high if self.log is None else self.log

    @model_validator(mode="after")
    def _run_upwards(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low ({self.low:g}) must be below high ({self.high:g}).")
        if self.log and self.low <= 0:
            raise ValueError("a logarithmic range must start above 0.")
        return self


def _range_or_choices(given: Any) -> Range | tuple[Any, ...]:
    if isinstance(given, list | tuple) and given:
        return tuple(given)
    if not isinstance(given, dict | Range):
        raise ValueError("expected a range such as {low: 1e-4, high: 0.1}, or choices such as [32, 64, 128].")
    try:
        return Range.model_validate(given)
    except ValidationError as failure:
        raise ValueError(messages.explain(failure, given)[0][1]) from None


Search = Annotated[
    Range | tuple[Any, ...],
    PlainValidator(_range_or_choices, json_schema_input_type=Range | list[Any]),
    PlainSerializer(lambda search: search.model_dump(exclude_none=True) if isinstance(search, Range) else list(search)),
]
