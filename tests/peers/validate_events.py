"""Holds each line of the input, and each of its facets, against the schemas in a folder. Prints how many there were."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from jsonschema import Draft202012Validator, FormatChecker
from referencing import Registry, Resource


def parts(value: object) -> Iterator[tuple[str, object]]:
    """Everything that names a schema, with that schema's URL."""
    if isinstance(value, dict):
        yield from ((value[key], value) for key in ("schemaURL", "_schemaURL") if key in value)
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            yield from parts(inner)


def main() -> None:
    folder = Path(sys.argv[1])
    schemas = [json.loads(path.read_text()) for path in [folder / "OpenLineage.json", *folder.glob("facets/*.json")]]
    registry = Registry().with_resources((schema["$id"], Resource.from_contents(schema)) for schema in schemas)
    events = [json.loads(line) for line in sys.stdin]
    whole = [(schemas[0]["$id"], event) for event in events]
    for url, part in [*whole, *parts(events)]:
        Draft202012Validator({"$ref": url}, registry=registry, format_checker=FormatChecker()).validate(part)
    print(len(events))


main()
