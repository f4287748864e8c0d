"""Sample lines of text in many languages, with coverage of every character of an alphabet."""

import string
import unicodedata
from collections.abc import Callable, Sequence
from random import Random

from abc_edge.synthesis.fonts import convert_to_uppercase
from abc_edge.synthesis.texts import TextSource
from abc_edge.synthesis.values import sample_value
from abc_edge.text.bidi import is_right_to_left

WordList = Sequence[str]

_FUNCTION_WORDS = (
    "a", "a", "the", "the", "of", "of", "and", "and", "to", "in", "for", "on", "at", "is", "by",
    "or", "I", "&", "&", "-", "de", "de", "la", "le", "les", "du", "des", "et", "à", "au", "und",
    "der", "die", "das", "für", "im", "zu", "y", "el", "en", "di", "il", "e", "è", "per", "não",
    "da", "do", "och", "på", "i", "w", "z", "na", "ve", "és",
)  # fmt: skip
_PUNCTUATED = (
    "{},",
    "{},",
    "{},",
    "{}.",
    "{}.",
    "{}:",
    "{};",
    "{}!",
    "{}?",
    "({})",
    '"{}"',
    "{}'s",
    "l'{}",
    "d'{}",
)
_OTHER_SYMBOLS = "₹₽₩₺₪฿¢½¼¾‰©®™→←↑↓≤≥≈≠∞√÷¶†ΩΔπ★♥"
# Cyrillic and Greek letters that many fonts draw like a Latin letter, a digit or the micro sign.
_HOMOGLYPHS = frozenset("АВЕЁЗІЇКМНОРСТУХЬаеёіїорсухьипгтмкнвΑΒΕΖΗΙΚΜΝΟΡΤΥΧΪΫοόνικρυχμαά")
_HAN, _KANA = range(0x4E00, 0x9FA6), range(0x30A1, 0x30F7)


class PhraseSource:
    def __init__(
        self,
        word_lists: Sequence[WordList],
        alphabet: str,
        foreign_word_lists: Sequence[WordList] = (),
    ) -> None:
        """Sample words of `word_lists` that are in `alphabet`, or pseudo-words if there are none.

        The ASCII lists together are sampled as often as the other lists together.
        `foreign_word_lists` are in scripts outside `alphabet`.
        """
        self._alphabet = frozenset(alphabet)
        lists = [list(filter(self._alphabet.issuperset, words)) for words in word_lists]
        lists = [words for words in lists if words] or [_generate_pseudo_words()]
        is_ascii = ["".join(words).isascii() for words in lists]
        self._word_lists = lists
        self._list_weights = [1 / is_ascii.count(value) for value in is_ascii]
        self._foreign_word_lists = [words for words in foreign_word_lists if words]
        self._tokens = TextSource(lists, alphabet)
        self._characters = alphabet.replace(" ", "")
        self._ascii_characters = "".join(filter(str.isascii, self._characters)) or self._characters
        self._rare_letters = [c for c in alphabet if c.isalpha() and not c.isascii() and c != "µ"]
        self._words_by_letter: dict[str, list[str]] = {}
        for words in lists:
            for word in words:
                if not word.isascii():
                    for letter in set(word.lower()):
                        self._words_by_letter.setdefault(letter, []).append(word)

    def sample_language(self, random: Random) -> WordList:
        return random.choices(self._word_lists, self._list_weights)[0]

    def sample_words(
        self, random: Random, count: int, language: WordList | None = None
    ) -> list[str]:
        """Return `count` words of one language, in one case style, without punctuation."""
        language = language or self.sample_language(random)
        change_case = random.choices((convert_to_uppercase, str.capitalize, str), (45, 33, 22))[0]
        return [
            self._apply_case(self._sample_word(random, language), change_case) for _ in range(count)
        ]

    def sample_prose(self, random: Random, count: int, language: WordList) -> list[str]:
        """Return about `count` words of running text, with punctuation and some values."""
        words = []
        for _ in range(count):
            kind = random.random()
            word = self._sample_word(random, language)
            if kind < 0.25:
                word = self._restrict(random.choice(_FUNCTION_WORDS), word)
            elif kind < 0.32:
                word = self._restrict(sample_value(random), word)
            elif kind < 0.36:
                word = self._tokens.sample_text(random)
            elif kind < 0.5:
                word = self._apply_case(word, str.capitalize)
            if random.random() < 0.14:
                word = self._restrict(random.choice(_PUNCTUATED).format(word), word)
            words += word.split()
        return words

    def sample_phrase(self, random: Random) -> list[str]:
        """Return the words of a short line, as on a sign or a label.

        With foreign word lists, 5% of the lines contain characters outside the alphabet.
        """
        if self._foreign_word_lists and random.random() < 0.05:
            return self.sample_foreign_phrase(random)
        kind = random.random()
        if kind < 0.04:
            return [self._tokens.sample_character(random)]
        if kind < 0.1:
            characters = random.choice((self._characters, self._ascii_characters))
            return ["".join(random.choices(characters, k=random.randint(2, 10)))]
        words = self.sample_words(random, random.choice((1, 1, 1, 2, 2, 3)))
        if kind < 0.35:
            value = self._restrict(sample_value(random), words[0]).split()
            return random.choice((value, value, words[:1] + value, value + words[:1]))
        if kind < 0.45:
            words[random.randrange(len(words))] = self._tokens.sample_text(random)
        elif kind < 0.58 and self._rare_letters:
            words = [self._sample_rare_word(random) for _ in words]
        elif kind < 0.75 and len(words) > 1:
            word = random.choice(_FUNCTION_WORDS)
            words.insert(1, self._restrict(word.upper() if words[0].isupper() else word, words[0]))
        return words

    def sample_foreign_phrase(self, random: Random) -> list[str]:
        """Return words of which at least one visibly has a character outside the alphabet."""
        kind = random.random()
        if kind < 0.2 or not self._foreign_word_lists:
            symbol, number = random.choice(_OTHER_SYMBOLS), str(random.randrange(1000))
            text = random.choice((number, number + ".50", *self.sample_words(random, 1)))
            return [random.choice((symbol + text, text + symbol))]
        if kind < 0.35:
            code_points = random.choices(random.choice((_HAN, _HAN, _KANA)), k=random.randint(1, 7))
            return ["".join(map(chr, code_points))]
        language = random.choice(self._foreign_word_lists)
        change_case = random.choice((str.upper, str.capitalize, str))
        words = [change_case(word) for word in random.choices(language, k=random.choice((1, 1, 2)))]
        # Both cases are checked, since a font may have capitals only.
        words = [w for w in words if not any(map(_HOMOGLYPHS.issuperset, (w, w.upper())))]
        if not words:
            return [random.choice(_OTHER_SYMBOLS)]
        if is_right_to_left(words[0]):
            return words[:1]
        return words + (sample_value(random).split() if random.random() < 0.2 else [])

    def _sample_word(self, random: Random, language: WordList) -> str:
        """Return the shorter or the accented one of two words. Dictionaries favor long words."""
        return min(
            random.choice(language),
            random.choice(language),
            key=lambda word: max(len(word), 5) + 2 * word.isascii(),
        )

    def _sample_rare_word(self, random: Random) -> str:
        """Return a word that contains a uniformly sampled non-ASCII letter."""
        letter = random.choice(self._rare_letters)
        candidates = self._words_by_letter.get(letter.lower(), [])
        if len(candidates) >= 20 and letter.lower().upper() == letter.upper():
            word = random.choice(candidates).lower()
        else:
            word = self._sample_word(random, self.sample_language(random)).lower()
            base = unicodedata.normalize("NFD", letter)[0].lower()
            index = word.index(base) if base in word else random.randrange(len(word))
            word = self._apply_case(word, str.upper) if letter.isupper() else word
            return self._restrict(word[:index] + letter + word[index + 1 :], letter)
        return self._restrict(word.upper() if letter.isupper() else word, letter)

    def _apply_case(self, word: str, change_case: Callable[[str], str]) -> str:
        return self._restrict(change_case(word), word)

    def _restrict(self, text: str, fallback: str) -> str:
        """Return `text` if all its characters are in the alphabet, and otherwise `fallback`."""
        return text if self._alphabet.issuperset(text) else fallback


def _generate_pseudo_words() -> list[str]:
    random = Random(0)
    consonants = [*string.ascii_lowercase, *"tnrsldm", "st", "ch", "tr", ""]
    return [
        "".join(
            random.choice(consonants) + random.choice("aaeeeiou")
            for _ in range(random.randint(1, 3))
        )
        + random.choice(consonants)
        for _ in range(5000)
    ]
