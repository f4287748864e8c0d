"""Thermal and impact-printed receipts, with faded stripes."""

from random import Random

import numpy as np

from abc_edge.synthesis.documents import MARGIN, Document
from abc_edge.synthesis.fonts import GlyphSource, convert_to_uppercase
from abc_edge.synthesis.patches import Patch
from abc_edge.synthesis.resources import StyleResources
from abc_edge.synthesis.stroke_fonts import sample_dot_matrix_font
from abc_edge.synthesis.values import (
    fill_pattern,
    sample_code,
    sample_date,
    sample_measurement,
    sample_number,
    sample_time,
)

_TOTAL_LABELS = (
    "Total", "Subtotal", "Sub Total", "Cash", "Change", "Tax", "VAT 20%", "GST @6%", "Discount",
    "Rounding", "Amount Due", "Visa", "Card", "Total (incl. tax)", "Balance", "Tip", "Summe",
    "MwSt 19%", "Rückgeld", "TVA 5,5%", "Espèces", "Totale", "IVA", "Suma", "Totalt",
)  # fmt: skip
_FIELD_LABELS = (
    "Tel", "Fax", "Invoice No", "Receipt #", "Order", "Cashier", "Table", "Tax ID", "Ref.",
    "Terminal", "Auth", "Reg. No.", "Bon-Nr.",
)  # fmt: skip
_AMOUNT_FORMATS = (
    "{}", "{}", "{}", "{}", "{}", "{}", "{}", "${}", "${}", "$ {}", "€{}", "{} €", "£{}", "RM{}",
    "RM {}", "{} A", "{} T", "{}*",
)  # fmt: skip


def render_patch(resources: StyleResources, random: Random) -> Patch:
    font: GlyphSource = random.choice(
        resources.monospaced_fonts if random.random() < 0.55 else resources.print_fonts
    )
    if random.random() < 0.12:
        font = sample_dot_matrix_font(random, font)
    aspect = random.uniform(0.62, 1.05)
    document = Document(resources, font, round(random.uniform(480, 680) * aspect), aspect, random)
    language = resources.phrases.sample_language(random)
    change_case = convert_to_uppercase if random.random() < 0.6 else str
    decimal_mark, amount_format = random.choice("...,"), random.choice(_AMOUNT_FORMATS)
    dash_length = random.choice((0, 3, 8, 8))

    def sample_name(max_count: int) -> str:
        words = resources.phrases.sample_words(random, random.randint(1, max_count), language)
        return change_case(" ".join(words))

    def sample_amount() -> str:
        number = (
            sample_number(random, 2, decimal_mark)
            if random.random() < 0.92
            else f"0{decimal_mark}00"
        )
        return ("-" if random.random() < 0.06 else "") + amount_format.format(number)

    document.add_row([(sample_name(2), 0.5, 0.5)], random.uniform(1, 1.4))
    for _ in range(random.randint(0, 2)):
        template = random.choice(
            ("19, {},", "NO.19 {} 1/19", "19999 {}", "{} 199", "{} (999999-A)", "{}.")
        )
        document.add_row([(fill_pattern(template, random).format(sample_name(3)), 0.5, 0.5)])
    for _ in range(random.randint(1, 3)):
        label = change_case(random.choice(_FIELD_LABELS)) + random.choice((": ", " : ", ":", " "))
        document.add_row([(label + sample_code(random)[:24], 0, 0)])
    document.add_row(
        [(f"{random.choice(('', 'Date: '))}{sample_date(random)} {sample_time(random)}", 0, 0)]
    )
    document.add_rule(dash_length)
    for _ in range(random.randint(1, 7)):
        quantity, name = str(random.choice((1, 1, 2, random.randint(1, 24)))), sample_name(2)
        if random.random() < 0.3:
            name += " " + change_case(sample_measurement(random))
        if random.random() < 0.6:
            prefix = random.choice(("", f"{quantity} ", f"{quantity}x ", f"{quantity} X "))
            document.add_row([(prefix + name, 0, 0), (sample_amount(), 1, 1)])
        else:
            document.add_row([(name, 0, 0)])
            article = fill_pattern("9" * random.choice((4, 6, 8, 13)), random)
            unit_price = random.choice(
                ("", f"{quantity} x ", f"{quantity} @ ", f"{quantity}*")
            ) + sample_number(random, 2, decimal_mark)
            document.add_row([(article, 0, 0), (unit_price, 0.7, 1), (sample_amount(), 1, 1)])
    document.add_rule(dash_length)
    position, alignment = random.choice(((0.0, 0), (0.6, 1)))
    suffix = random.choice(("", "", ":", " :"))
    for label in random.sample(_TOTAL_LABELS, random.randint(2, 4)):
        cells = [(change_case(label) + suffix, position, alignment), (sample_amount(), 1, 1)]
        document.add_row(cells, random.choice((1, 1, 1, 1.25)))
    if random.random() < 0.6:
        footer = change_case(" ".join(resources.phrases.sample_prose(random, 3, language)))
        document.add_row(
            [(random.choice(("{}", "{}", "*** {} ***", "{}!")).format(footer), 0.5, 0.5)]
        )
    if random.random() < 0.25:
        bars = np.repeat([random.choice((0, 255)) for _ in range(document.width // 4)], 3)
        document.layout.add_graphic(
            np.tile(bars.astype(np.uint8), (36, 1)), MARGIN + document.width // 8, document.y
        )
    return document.render_patch(is_thermal=True)
