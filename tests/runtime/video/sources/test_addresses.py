"""Source strings: classification, display names and environment variables."""

import pytest

from abc_edge import OptionError
from abc_edge.runtime.video.sources.addresses import (
    assign_display_name,
    classify_source,
    expand_variables,
)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("0", "camera"),
        ("/dev/video12", "camera"),
        ("CSI://1", "csi"),
        ("v4l2src ! jpegdec", "pipeline"),
        ("wow! a.mp4", "file"),
        ("rtsp://a", "network"),
    ],
)
def test_source_kind(source, expected):
    assert classify_source(source) == expected


def test_sources_that_differ_only_in_a_secret_get_distinct_stable_names():
    names = [assign_display_name(f"rtsp://names.test/a?channel={index}") for index in (7, 3, 7)]
    name = "rtsp://names.test/a?channel=***"
    assert names == [name, f"{name} (2)", name]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("rtsp://u:VAR@cam/?a=VAR", "rtsp://u:a%40%20%22%21@cam/?a=a%40%20%22%21"),
        ("rtspsrc location=rtsp://u:VAR@c ! x", "rtspsrc location=rtsp://u:a%40%20%22%21@c ! x"),
        ("rtspsrc user-pw=VAR ! x", 'rtspsrc user-pw="a@ \\"!" ! x'),
        ('rtspsrc user-pw="VAR" ! x', 'rtspsrc user-pw="a@ \\"!" ! x'),
        ("VAR.mp4", "${ABC_EDGE_SECRET}.mp4"),
    ],
)
def test_variable_is_escaped_for_its_position(monkeypatch, source, expected):
    monkeypatch.setenv("ABC_EDGE_SECRET", 'a@ "!')
    source = source.replace("VAR", "${ABC_EDGE_SECRET}")
    assert expand_variables(source, classify_source(source)) == expected


@pytest.mark.parametrize(
    ("name", "message"), [("PATH", "must start with ABC_EDGE_"), ("ABC_EDGE_UNSET", "not set")]
)
def test_unset_or_unprefixed_variable_is_refused(name, message):
    with pytest.raises(OptionError, match=message):
        expand_variables(f"rtsp://u:${{{name}}}@cam", "network")
