"""Logs several cameras' events: python demos/log_events.py SOURCE... >> events.jsonl"""

import json
import sys
from contextlib import suppress

from abc_edge import Event, Spotter


def print_event(event: Event) -> None:
    print(json.dumps(event.to_dict()) + "\n", end="", flush=True)


if not sys.argv[1:]:
    sys.exit(__doc__)
with suppress(KeyboardInterrupt), Spotter().stream(sys.argv[1:], on_event=print_event) as results:
    for _ in results:
        pass
