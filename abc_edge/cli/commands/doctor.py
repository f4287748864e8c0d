"""`abc-edge doctor`."""

import json

from abc_edge.cli import options
from abc_edge.cli.terminal import escape_control_characters
from abc_edge.utils.cache import get_cache_directory


def run_doctor(as_json: options.Json = False) -> None:
    """Describe this machine, and give the cause and remedy for each backend that cannot run."""
    from abc_edge.bench.machine import describe_backends, describe_machine

    sections = {
        "machine": describe_machine() | {"cache": str(get_cache_directory())},
        "backends": describe_backends(),
    }
    if as_json:
        print(json.dumps(sections))
        return
    for title, properties in sections.items():
        print(title.capitalize())
        for key, value in properties.items():
            print(escape_control_characters(f"  {key:14}{value or 'none'}"))
