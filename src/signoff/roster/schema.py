"""The JSON Schema of a team file, for editors."""

import ast
import inspect
from collections import ChainMap
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema
from pydantic_core.core_schema import ModelSchema

from signoff.core.contract import Record
from signoff.roster.team import Team


def team_schema() -> dict[str, Any]:
    return Team.model_json_schema(schema_generator=_Described)


class _Described(GenerateJsonSchema):
    """pydantic's `use_attribute_docstrings` would parse their source whenever signoff starts."""

    def model_schema(self, schema: ModelSchema) -> dict[str, Any]:
        made = super().model_schema(schema)
        ours = (kind for kind in schema["cls"].__mro__ if issubclass(kind, Record))
        texts = ChainMap(*map(_docstrings, ours))
        for name in made["properties"].keys() & texts.keys():
            made["properties"][name]["description"] = texts[name]
        return made


def _docstrings(kind: type) -> dict[str, str]:
    (definition,) = ast.parse(inspect.getsource(kind)).body
    return {
        ast.unparse(field.target): inspect.cleandoc(ast.literal_eval(below.value))
        for field, below in pairwise(ast.iter_child_nodes(definition))
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }
