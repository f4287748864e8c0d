"""Appends each new reading to a table: python demos/meter_logger.py SOURCE LOG.csv [L,T,R,B]"""

import csv
import re
import sys
from contextlib import suppress

from abc_edge import Event, Spotter

COLUMNS = ("text", "value", "time", "track", "score")
NUMBER_WITH_UNIT = re.compile(r"([-+]?\d*\.?\d+)\D*")


def log_event(event: Event) -> None:
    if (word := event.word) and event.kind != "left":
        match = NUMBER_WITH_UNIT.fullmatch(word.text)
        value = float(match[1]) if match else None
        # Without the apostrophe, a spreadsheet evaluates =1+1, and turns 007 or 1-2 into a number.
        writer.writerow(("'" + word.text, value, event.time, word.track, round(word.score, 3)))


if len(sys.argv) < 3:
    sys.exit(__doc__)
source, log_path = sys.argv[1:3]
regions = [[float(number) for number in box.split(",")] for box in sys.argv[3:]] or None
# Line buffering writes each row at once, and the byte order mark tells Excel the encoding.
with open(log_path, "a", buffering=1, encoding="utf-8-sig", newline="") as file:
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    if not file.tell():
        writer.writerow(COLUMNS)
    stream = Spotter(min_score=0.5).stream(source, regions, on_event=log_event)
    with suppress(KeyboardInterrupt), stream:
        for _ in stream:
            pass
