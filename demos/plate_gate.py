"""Opens a gate for listed plates: python demos/plate_gate.py SOURCE PLATES.txt [PATTERN]"""

import re
import sys
from contextlib import suppress
from pathlib import Path

from abc_edge import Event, Spotter

UK_PLATE = r"[A-Z]{2}\d{2}[A-Z]{3}"


def normalize_plate(text: str) -> str:
    return re.sub(r"[\W_]", "", text).upper()


def handle_event(event: Event) -> None:
    if event.word and event.kind in ("appeared", "changed"):
        plate = normalize_plate(event.word.text)
        # A real gate would switch its relay here.
        print("OPEN" if plate in allowed_plates else "DENY", plate, flush=True)


if len(sys.argv) < 3:
    sys.exit(__doc__)
source, list_path, pattern = [*sys.argv[1:], UK_PLATE][:3]
allowed_plates = set(map(normalize_plate, Path(list_path).read_text("utf-8-sig").splitlines()))
# The list is not a `lexicon`, which would favor a listed plate over a similar unlisted one.
spotter = Spotter(pattern=pattern, min_score=0.5)
with suppress(KeyboardInterrupt), spotter.stream(source, on_event=handle_event) as results:
    for _ in results:
        pass
