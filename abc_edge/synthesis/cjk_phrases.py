"""Sample Chinese, Japanese or Korean text, with coverage of every character of an alphabet."""

from collections.abc import Sequence
from itertools import accumulate
from random import Random

from abc_edge.errors import DataError
from abc_edge.synthesis.fonts import convert_to_uppercase
from abc_edge.synthesis.phrases import PhraseSource, WordList
from abc_edge.synthesis.values import sample_value
from abc_edge.text.charsets import CJK_LETTER

# Word frequencies follow the Zipf-Mandelbrot law. The offset discounts the function words, which
# are rarer on signs than in prose.
_RANK_OFFSET = 150
# The probabilities of a word with a uniformly sampled character, and of such a character alone.
_RARE_WORD_PROBABILITY, _RARE_CHARACTER_PROBABILITY = 0.2, 0.25
_SEPARATORS = "，，，，、、、。。。：：；！？,:·-/"  # noqa: RUF001
_BRACKETS = ("（）", "“”", "“”", "《》", "【】", "()")  # noqa: RUF001
CJK_MARKS = _SEPARATORS + "".join(_BRACKETS)


def compute_rank_weights(word_count: int) -> list[float]:
    """Return the probability of each word of a list that is sorted by descending frequency."""
    weights = [1 / (rank + _RANK_OFFSET) for rank in range(word_count)]
    total = sum(weights)
    return [weight / total for weight in weights]


class CjkPhraseSource:
    def __init__(
        self, word_lists: Sequence[WordList], alphabet: str, latin_phrases: PhraseSource
    ) -> None:
        """Each of `word_lists` is sorted by descending frequency. All are sampled equally often."""
        self._alphabet, self._latin_phrases = frozenset(alphabet), latin_phrases
        self.letters: list[str] = CJK_LETTER.findall(alphabet)
        lists = [list(filter(self._alphabet.issuperset, words)) for words in word_lists]
        self._words = [word for words in lists for word in words]
        if not (self.letters and self._words):
            raise DataError(
                f"the style cjk needs a list of words in Chinese, Japanese or Korean letters, "
                f"got {len(self.letters)} letters and {len(self._words)} words"
            )
        self._cumulative_weights = list(
            accumulate(weight for words in lists for weight in compute_rank_weights(len(words)))
        )
        self._words_by_letter = {letter: [letter] for letter in self.letters}
        for word in self._words:
            for letter in self._words_by_letter.keys() & word:
                self._words_by_letter[letter].append(word)

    def sample_letters(self, random: Random, length: int) -> str:
        """Return `length` characters of consecutive words."""
        text = ""
        while len(text) < length:
            text += self._sample_word(random)
        return text[:length]

    def sample_run(self, random: Random, length: int, mark_probability: float) -> str:
        """Return at least `length` characters without a space, with some numbers and Latin words.

        A word has punctuation with `mark_probability`.
        """
        text = ""
        while len(text) < length:
            word = extended = self._sample_word(random)
            kind = random.random()
            if kind < 0.06:
                number = str(random.randrange(10 ** random.randint(1, 4)))
                extended = random.choice((number + word, word + number))
            elif kind < 0.085:
                extended += random.choice(("", "：", ":")) + sample_value(random).split()[0]  # noqa: RUF001
            elif kind < 0.11:
                (latin,) = self._latin_phrases.sample_words(random, 1)
                latin = random.choice((latin, convert_to_uppercase(latin[: random.randint(1, 4)])))
                extended = random.choice((latin + word, word + latin))
            if random.random() < mark_probability:
                brackets = random.choice(_BRACKETS)
                separator = random.choice(_SEPARATORS)
                is_enclosed = random.random() < 0.2
                extended = extended.join(brackets) if is_enclosed else extended + separator
            text += extended if self._alphabet.issuperset(extended) else word
        return text

    def _sample_word(self, random: Random) -> str:
        kind = random.random()
        if kind < _RARE_CHARACTER_PROBABILITY:
            return random.choice(self.letters)
        if kind < _RARE_CHARACTER_PROBABILITY + _RARE_WORD_PROBABILITY:
            words = self._words_by_letter[random.choice(self.letters)]
            return words[int(random.random() ** 3 * len(words))]
        return random.choices(self._words, cum_weights=self._cumulative_weights)[0]
