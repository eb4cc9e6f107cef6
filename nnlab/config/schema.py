"""Builds the JSON Schema with which editors complete and check a config."""

import ast
import inspect
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from nnlab.config.sections import Config
from nnlab.settings import Settings


def _field_docstrings(settings: type) -> dict[str, str]:
    """Returns each field's docstring. pydantic's use_attribute_docstrings would parse the source at every start."""
    (definition,) = ast.parse(inspect.getsource(settings)).body
    assert isinstance(definition, ast.ClassDef)
    return {
        ast.unparse(field.target): " ".join(ast.literal_eval(text.value).split())
        for field, text in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> dict[str, Any]:
        described = super().model_schema(schema)
        for base in filter(lambda base: issubclass(base, Settings), reversed(schema["cls"].__mro__)):
            for name, text in _field_docstrings(base).items():
                if name in described["properties"]:  # A layer's traits are not settings.
                    described["properties"][name]["description"] = text
        return described


def config_schema() -> dict[str, Any]:
    return {"$schema": _ForEditors.schema_dialect} | Config.model_json_schema(schema_generator=_ForEditors)
