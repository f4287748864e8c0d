"""Shows a camera's words in the browser: python demos/live_view.py [SOURCE]"""

import sys
from contextlib import suppress

from abc_edge import LiveView, Spotter

source = sys.argv[1] if sys.argv[1:] else "0"
with suppress(KeyboardInterrupt), LiveView() as view, Spotter().stream(source) as results:
    print(f"Open {view.url}", flush=True)
    for result in results:
        view.show(result)
