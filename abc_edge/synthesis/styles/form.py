"""Scanned forms: labeled fields with typed values, underlines, check boxes and ruled tables."""

from random import Random

import numpy as np

from abc_edge.synthesis.documents import CAP_HEIGHT, MARGIN, Document
from abc_edge.synthesis.patches import Patch
from abc_edge.synthesis.resources import StyleResources
from abc_edge.synthesis.values import sample_number, sample_value

_FIELD_LABELS = (
    "Date", "Name", "To", "From", "Subject", "cc", "Re", "Phone", "Fax No.", "Address", "City",
    "Account #", "Signature", "Title", "Amount", "Approved by", "No. of pages", "Dept.", "Code",
    "Comments", "Description", "Project No.", "Qty",
)  # fmt: skip


def render_patch(resources: StyleResources, random: Random) -> Patch:
    label_font = random.choice(resources.print_fonts)
    value_font = random.choices(
        [
            random.choice(fonts)
            for fonts in (resources.monospaced_fonts, resources.print_fonts, resources.fonts)
        ],
        (5, 3, 2),
    )[0]
    document = Document(
        resources, label_font, random.randint(480, 760), random.uniform(0.8, 1.05), random
    )
    language = resources.phrases.sample_language(random)

    def sample_name(max_count: int) -> str:
        return " ".join(
            resources.phrases.sample_words(random, random.randint(1, max_count), language)
        )

    document.add_row([(sample_name(3), 0.5, 0.5)], random.uniform(1, 1.4))
    for _ in range(random.randint(3, 8)):
        label = random.choice(_FIELD_LABELS) if random.random() < 0.5 else sample_name(2)
        label = random.choice((str, str.upper))(label) + random.choice((":", ":", ""))
        value = sample_value(random) if random.random() < 0.55 else sample_name(3)
        document.font, top = random.choice((label_font, value_font)), document.y
        kind = random.random()
        if kind < 0.2:
            document.add_row([(label, 0.07, 0), (sample_name(1), 0.6, 0)])
            box = np.pad(np.zeros((14, 14), np.uint8), 2, constant_values=255)
            document.layout.add_graphic(box, MARGIN, top)
            continue
        document.add_row(
            [(f"{label} {value}", 0, 0)] if kind < 0.5 else [(label, 0, 0), (value, 0.35, 0)]
        )
        if random.random() < 0.6:
            left = document.layout.lines[-1].words[-1 if kind < 0.5 else 0][1][0] - 6
            underline = np.full(
                (random.randint(1, 2), max(MARGIN + document.width - left, 40)), 255, np.uint8
            )
            document.layout.add_graphic(underline, left, top + CAP_HEIGHT + random.randint(1, 5))
        document.y += random.randint(2, 12)
    if random.random() < 0.6:
        document.font = value_font
        _add_table(document, [sample_name(1)[:8] for _ in range(random.randint(2, 4))], random)
    return document.render_patch()


def _add_table(document: Document, headings: list[str], random: Random) -> None:
    top, first_line_index = document.y, len(document.layout.lines)
    decimal_counts = [random.randint(0, 3) for _ in headings]
    rows = [headings] + [
        [sample_number(random, count, ".") for count in decimal_counts]
        for _ in range(random.randint(1, 5))
    ]
    for row in rows:
        document.add_rule()
        document.add_row([(text, (index + 0.5) / len(row), 0.5) for index, text in enumerate(row)])
    rule = np.full((document.y - top, random.randint(1, 2)), 255, np.uint8)
    document.add_rule()
    boxes = [line.box for line in document.layout.lines[first_line_index:]]
    for index in range(len(headings) + 1):
        x = MARGIN + index * document.width // len(headings)
        if not any(left - 3 < x < right + 3 for left, _, right, _ in boxes):
            document.layout.add_graphic(rule, x, top)
