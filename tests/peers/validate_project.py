"""Holds a project's files against the schemas in a folder. Prints how many there were."""

import json
import sys
import tomllib
from pathlib import Path

from jsonschema import Draft7Validator

PATTERNS = {
    "settings": "backroom.toml",
    "environment": "environments/*.toml",
    "job": "jobs/**/*.toml",
    "batch": "batches/**/*.toml",
    "mart": "marts/*.toml",
    "policy": "policies/*.toml",
    "calendar": "calendars/*.toml",
}


def main() -> None:
    schemas, project = map(Path, sys.argv[1:])
    files = [(name, path) for name, pattern in PATTERNS.items() for path in project.glob(pattern)]
    for name, path in files:
        # Editors take TOML's dates for text.
        content = json.loads(json.dumps(tomllib.loads(path.read_text()), default=str))
        Draft7Validator(json.loads((schemas / f"{name}.json").read_text())).validate(content)
    print(len(files))


main()
