"""Whether a column of one run asks the same question as a column of another."""

from collections import Counter
from collections.abc import Mapping
from typing import cast

from signoff.config.fields import Columns, read_fields
from signoff.core.cells import columns_of, has_fields
from signoff.core.contract import as_text
from signoff.core.encoding import digest
from signoff.core.events import RunStarted, TaskOpened
from signoff.core.schemas import Schema
from signoff.core.stored import Values


def result_types(started: RunStarted) -> dict[str, Schema]:
    """By worker. Format 1 recorded only the columns of the default team."""
    if started.origin.default_team and started.origin.fields and not started.result_types:
        return {"reader": Columns(read_fields(started.origin.fields))}
    return started.result_types


def schema_for(task: TaskOpened, started: RunStarted, values: Values) -> Schema | None:
    """The type that divides the task's result into cells. A run's columns are only for rows."""
    if task.purpose != "work" or (started.origin.fields and not task.items):
        return None
    if task.result_type:
        return cast(Schema, values.load(task.result_type))
    return result_types(started).get(task.worker)


def column_digests(schema: Schema | None) -> dict[str, str]:
    """By column, a digest of its name, type and question. The case of its name does not count."""
    columns = columns_of(schema)
    alike = Counter(one.name.casefold() for one in columns)
    return {
        one.name: digest(
            one.name if alike[one.name.casefold()] > 1 else one.name.casefold(),
            has_fields(schema),
            one.schema,
            schema and "$ref" in as_text(one.schema) and schema.get("$defs"),
        )
        for one in columns
    }


def same_columns(then: Mapping[str, str], now: Mapping[str, str]) -> dict[str, str]:
    """Given two sets of digests: for each earlier column that is still there, its name now."""
    names = {known: name for name, known in now.items()}
    return {name: names[known] for name, known in then.items() if known in names}
