"""Saves an annotated copy of a video: python demos/annotate_video.py INPUT OUTPUT.mp4 [MODEL]"""

import sys
from contextlib import suppress

from abc_edge import Spotter, VideoWriter

if len(sys.argv) < 3:
    sys.exit(__doc__)
source, output_path, model = [*sys.argv[1:], "edge-w4a4"][:3]
with suppress(KeyboardInterrupt), VideoWriter(output_path) as writer:
    for result in Spotter(model).stream(source):
        writer.write(result)
