"""Scores without outlines, by which engines that return lines and words can be compared."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

_OUTER_MARKS = re.compile(r"""^["'(\[*]+|["')\]*.,:;!?]+$""")
_LATIN_TOKEN = re.compile(r"(?=.*[^\W_])[\x00-\u024f€]{2,}")
_HAN, _KANA = re.compile("[\u4e00-\u9fff]"), re.compile("[\u3041-\u30ff]")


def split_tokens(text: str) -> list[str]:
    """Return the uppercase tokens of `text`, without quotes, brackets or final punctuation."""
    return [_OUTER_MARKS.sub("", t) for t in unicodedata.normalize("NFKC", text).upper().split()]


def normalize_plate(text: str) -> str:
    """Return the letters and digits of `text` as plate labels have them, with 0 for O."""
    return "".join(re.findall("[A-Z0-9]", text.upper())).replace("O", "0")


class TokenScore:
    """Counts the labeled Latin-script tokens of two or more characters that an engine returns."""

    def __init__(self) -> None:
        self._matched, self._expected = Counter[str](), Counter[str]()
        self._actual_count = 0
        self._plate_results: list[bool] = []
        self._matched_han_count = self._total_han_count = 0

    def add_image(self, labels: Sequence[str], lines: Sequence[str]) -> None:
        expected, actual = _count_tokens(labels), _count_tokens(lines)
        self._matched += expected & actual
        self._expected += expected
        self._actual_count += actual.total()
        plates = map(normalize_plate, labels[:1])
        self._plate_results += [any(p in normalize_plate(line) for line in lines) for p in plates]
        if _HAN.search(label_text := "".join(labels)) and not _KANA.search(label_text):
            expected, actual = (Counter(_HAN.findall("".join(texts))) for texts in (labels, lines))
            self._matched_han_count += (expected & actual).total()
            self._total_han_count += expected.total() + actual.total()

    def compute_metrics(self) -> dict[str, float]:
        """Return percentages. `plates` applies only if each image's one label is a plate."""

        def compute_recall(tokens: list[str]) -> float:
            matched, expected = (sum(c[t] for t in tokens) for c in (self._matched, self._expected))
            return 100 * matched / expected if expected else float("nan")

        return {
            "token F1": 200 * self._matched.total() / (self._actual_count + self._expected.total()),
            "numbers": compute_recall([t for t in self._expected if re.search(r"\d", t)]),
            "accented": compute_recall([t for t in self._expected if not t.isascii()]),
            "Han F1": 200 * self._matched_han_count / (self._total_han_count or float("nan")),
            "plates": 100 * float(sum(self._plate_results)) / len(self._plate_results),
        }


def _count_tokens(texts: Iterable[str]) -> Counter[str]:
    return Counter(filter(_LATIN_TOKEN.fullmatch, split_tokens(" ".join(texts))))
