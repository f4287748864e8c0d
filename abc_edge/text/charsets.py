"""Character sets."""

import re

PRINTABLE_ASCII = "".join(map(chr, range(32, 127)))

_PAIRED_LETTERS = (
    "àáâãäåæçèéêëìíîïðñòóôõöøùúûüýþÿāăąćċčďđēėęěğġģħīįķĺļľłńņňŋőœŕřśşšţťŧūůűųŵŷźżžșțẁẃẅỳ"
)

EUROPEAN_LETTERS = _PAIRED_LETTERS + _PAIRED_LETTERS.upper() + "ßẞıİ"
"""The non-ASCII letters of the Latin-script languages of Europe, in both cases."""

COMMON_SYMBOLS = "€£¥°±×µ²³§№"  # noqa: RUF001
"""Currency and technical symbols. `µ` is the micro sign, U+00B5."""

EUROPEAN_LATIN = PRINTABLE_ASCII + EUROPEAN_LETTERS + COMMON_SYMBOLS
"""Printable ASCII comes first, so its class indices equal those of an ASCII model."""

UNKNOWN_CHARACTER = "\ufffd"
"""In a model's alphabet, the class of all characters that the alphabet lacks."""

STACKED_CHARACTER = "\ufffc"
"""In a model's alphabet, the class of any CJK letter that stands upright in a vertical line."""

CJK_LETTER = re.compile(
    "[\u3005-\u3007\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff"
    "\U00020000-\U0003ffff]"
)
"""A Han character, a kana or a Hangul syllable. These ranges are part of the model format."""


def split_alphabet(alphabet: str, has_embeddings: bool = True) -> tuple[str, str]:
    """Return the characters that have a logit, and those that have a class embedding.

    The unknown character is in both: its logit is that of all embedded classes together.
    """
    if not has_embeddings:
        return alphabet, ""
    return CJK_LETTER.sub("", alphabet), "".join(CJK_LETTER.findall(alphabet)) + UNKNOWN_CHARACTER
