"""Installation of the element for GStreamer's Python plugin loader.

The loader embeds the system's Python, so the installed module adds this environment's packages.
"""

import os
import shutil
import site
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

from abc_edge.errors import MissingDependencyError
from abc_edge.utils.files import write_atomically

_APT_COMMAND = (
    "sudo apt install gstreamer1.0-tools python3-gst-1.0 gstreamer1.0-python3-plugin-loader"
)
_SYSTEM_BINDINGS = Path("/usr/lib/python3/dist-packages/gi")
_PLUGIN_MODULE = '''\
"""Registers the element abcedge. `abc-edge gstreamer` wrote this file; delete it to uninstall."""

import site
import sys

if sys.version_info[:2] != {version!r}:
    raise ImportError(
        "abc_edge is installed for Python %d.%d, but GStreamer runs Python %d.%d"
        % (*{version!r}, *sys.version_info[:2])
    )
sys.path[:0] = {import_directories!r}
for directory in {site_directories!r}:
    site.addsitedir(directory)

from abc_edge.gstreamer.element import AbcEdgeElement

__gstelementfactory__ = ("abcedge", 0, AbcEdgeElement)
'''


def install_element() -> Path:
    """Install `abcedge` for the current user, and return the path of its module.

    Raises MissingDependencyError, with GStreamer's own message, if the element does not load.
    """
    if not (shutil.which("gst-inspect-1.0") and (find_spec("gi") or _SYSTEM_BINDINGS.is_dir())):
        raise MissingDependencyError(
            f"the element needs GStreamer's Python support: {_APT_COMMAND}"
        )
    _link_bindings()
    path = Path.home() / ".gstreamer-1.0" / "plugins" / "python" / "abc_edge_element.py"
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(_format_plugin_module(), "utf-8")
    _clear_registry_cache()
    process = subprocess.run(["gst-inspect-1.0", "abcedge"], capture_output=True, text=True)
    if process.returncode:
        cause = "; ".join(filter(None, process.stderr.splitlines()[-3:]))
        raise MissingDependencyError(
            f"GStreamer cannot load {path} ({cause}). It needs an environment that was created "
            f"from /usr/bin/python3, and: {_APT_COMMAND}"
        )
    return path


def _link_bindings() -> None:
    """Link the system's `gi` into a virtual environment that lacks it.

    While one is activated, the embedded Python starts in it, and the loader fails without `gi`.
    """
    if sys.prefix != sys.base_prefix and not find_spec("gi"):
        Path(sysconfig.get_path("platlib"), "gi").symlink_to(_SYSTEM_BINDINGS)


def _clear_registry_cache() -> None:
    """Make GStreamer scan its plugins again. Its cache also records that the loader has failed."""
    cache_directory = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    for path in cache_directory.glob("gstreamer-1.0/registry.*.bin"):
        path.unlink(missing_ok=True)


def _format_plugin_module() -> str:
    package_parent = str(Path(__file__).parents[2])
    directories = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    site_directories = [*site.getsitepackages(), site.getusersitepackages()]
    return _PLUGIN_MODULE.format(
        version=sys.version_info[:2],
        import_directories=directories
        if package_parent in directories
        else [package_parent, *directories],
        site_directories=[path for path in directories if path in site_directories],
    )
