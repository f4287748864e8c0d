"""Options and arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from abc_edge.runtime.backends.registry import BACKENDS

Model = Annotated[
    str, Option(metavar="M", help="A shipped model's name, a model file or an artifact.")
]
Backend = Annotated[str, Option(metavar="B", help=f"auto, {', '.join(BACKENDS)}.")]
Backends = Annotated[
    list[str] | None, Option(metavar="B", help="May be repeated. Default: all available.")
]
Size = Annotated[
    int | None,
    Option(metavar="N", help="The detector input's long side. Increase it for small text."),
]
Threads = Annotated[int | None, Option(metavar="N", help="Default: the usable cores, up to 8.")]
MinScore = Annotated[
    float | None, Option(metavar="S", help="Omit words with a lower score, 0 to 1.")
]
Json = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace existing output files. Inputs are never replaced.")
]
Labels = Annotated[
    Path,
    Argument(metavar="DIRECTORY", help="A labeled directory, a COCO JSON file or a Label.txt."),
]
Alphabet = Annotated[
    Path | None,
    Option(metavar="FILE", help="AdelaiDet's character list, if not ASCII: its pickle, or text."),
]
Order = Annotated[
    int, Option(min=3, max=5, metavar="N", help="The order of the Bezier curves, 3 to 5.")
]
