"""The JSON Schema with which editors complete and check a config."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from nnlab.config.sections import Config


class _WithoutFieldTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def config_schema() -> dict[str, Any]:
    schema = Config.model_json_schema(schema_generator=_WithoutFieldTitles)
    return {"$schema": _WithoutFieldTitles.schema_dialect} | schema
