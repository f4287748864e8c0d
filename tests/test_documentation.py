"""The examples and links of the documentation."""

import re

import pytest

import abc_edge
from tests.support.clips import write_sign_clip
from tests.support.environment import ROOT, SAMPLE

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "abc_edge/models/README.md"]
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def test_python_examples_run(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    namespace = {}
    for page in ("README.md", "docs/reference/python.md"):
        for language, code in CODE_BLOCK.findall((ROOT / page).read_text()):
            if language == "python":
                exec(code, namespace)
    assert capsys.readouterr().out.count("HARBOUR") == 2
    assert namespace["crops"].shape == (1, 32, 128, 3) and namespace["sums"][1, 1, 0] == -15 * 144


@pytest.mark.unsanitized
def test_video_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_sign_clip(tmp_path / "clip.mp4", ["NORTH"], 2)
    for language, code in CODE_BLOCK.findall((ROOT / "docs/guides/video.md").read_text()):
        if language == "python":
            exec(code.replace("rtsp://camera.local/main", "clip.mp4"), {})
    assert capsys.readouterr().out.splitlines() == [
        *(f"{frame} [(1, 'NORTH')]" for frame in range(2)),
        *(f"{frame} ['NORTH']" for frame in range(2)),
        "appeared NORTH",
        "left NORTH",
    ]


def test_read_picture_remains_public():
    assert abc_edge.read_picture(SAMPLE).shape == (600, 1200, 3)


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", CODE_BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", CODE_BLOCK.sub("", page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in list_anchors(target), link
