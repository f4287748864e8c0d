"""`abc-edge gstreamer`."""

from abc_edge.cli.terminal import escape_control_characters
from abc_edge.gstreamer.installation import install_element


def run_gstreamer() -> None:
    """Install the GStreamer element abcedge for the current user."""
    print(escape_control_characters(f"The element abcedge is installed: {install_element()}"))
