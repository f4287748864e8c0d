"""Indexes videos on a running Ray cluster: python demos/ray_archive.py OUTPUT_DIRECTORY VIDEO...

It writes Parquet files with one row for each event. All nodes need abc_edge and the same paths.
"""

import os
import sys
from contextlib import suppress

import pyarrow as pa
import ray

from abc_edge import Event, SourceError, Spotter

SCHEMA = pa.schema(
    {"source": "string", "kind": "string", "time": "double", "track": "int64"}
    | {"text": "string", "score": "double", "message": "string"}
)


def read_videos(batch: pa.Table, spotter: Spotter) -> pa.Table:
    events: list[Event] = []
    for path in batch["item"].to_pylist():
        # A damaged video ends with a `failed` event, and does not stop the job.
        with suppress(SourceError):
            for _ in spotter.stream(path, on_event=events.append):
                pass
    return pa.Table.from_pylist([event.to_dict() for event in events], SCHEMA)


if len(sys.argv) < 3:
    sys.exit(__doc__)
output_directory, *paths = map(os.path.abspath, sys.argv[1:])
ray.init(address=os.environ.get("RAY_ADDRESS", "auto"))
videos = ray.data.from_items(paths, override_num_blocks=len(paths))
# Ray runs one task on each core, and ships the spotter to it by pickling its settings.
videos.map_batches(
    read_videos, batch_size=1, batch_format="pyarrow", fn_args=[Spotter(threads=1)]
).write_parquet(output_directory, mode=ray.data.SaveMode.ERROR)
