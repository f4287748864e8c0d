"""GStreamer's Python bindings, at the required version and initialized."""

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstBase", "1.0")
gi.require_version("GstVideo", "1.0")

from gi.repository import GLib, GObject, Gst, GstBase, GstVideo  # noqa: E402

Gst.init(None)

# If an application has accessed a filter before importing GstBase, PyGObject has made a stub class
# for BaseTransform. A subclass of the stub would override no virtual method, and do nothing.
_transform_type = gi.Repository.get_default().find_by_name("GstBase", "BaseTransform").get_g_type()
if _transform_type.pytype and "__info__" not in vars(_transform_type.pytype):
    _transform_type.pytype = None

__all__ = ["GLib", "GObject", "Gst", "GstBase", "GstVideo"]
