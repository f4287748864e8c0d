"""Sample single words: dictionary words, numbers, prices, dates and codes."""

import string
from collections.abc import Sequence
from random import Random

# In a pattern, 9 is any digit, 1 a digit other than 0, A a capital and X either.
_PATTERNS = """
    9 19 19 199 199 1999 1999 19999 9999999 1.9 19.99 199.99 1,999 19,999 19% 1.9% $1 $19 $1.99
    $19.99 $199 $1,999.99 99/99/99 99/99/1999 1999-99-99 99.99.1999 19:99 9:99 99:99:99 999-9999
    (999) +19 #19 #99-99 No.19 1st 19th 1nd 19kg 199g 199ml 19mm 19cm 1am 1pm 19x19 1/9 19-19 A9
    A19 AA99 AA999 AAA-9999 AA99AAA A9A9A9 XXXX XXXXXX XXXXXXXXXX XXXX-XXXX AA-99999-A
    S/N:XXXXXXXX 9999999999999 A.A. A.A.A. A&A 1.99 19.99 1999.99 $199.99 19,99 19.99.99 1/9/2099
    19/9/99 2099-99-99 2099/99/99 99.99.2099 99-99-2099 99/2099 XXXXXXXX AA9999999 199.199.9.19
""".split()  # noqa: SIM905
_PUNCTUATED = """
    {}. {}. {}, {}, {}! {}? {}: {}; {}'s {}'s ({}) ({} {}) "{}" '{}' {}- -{} @{} #{} {}* {}...
""".split()  # noqa: SIM905
_JOINED = ("{}-{}", "{}/{}", "{}&{}", "{}{}", "{}_{}", "{}.com", "www.{}.com",
           "www.{}{}.org", "{}@{}.net")  # fmt: skip


def randomize_case(text: str, random: Random) -> str:
    """Return `text` in uppercase, capitalized or in lowercase."""
    return random.choices((str.upper, str.capitalize, str.lower), (48, 27, 25))[0](text)


class TextSource:
    """Samples the word lists uniformly, so the words of a short list are more frequent."""

    def __init__(self, word_lists: Sequence[Sequence[str]], alphabet: str) -> None:
        self._characters = alphabet.replace(" ", "")
        self._alphabet = frozenset(alphabet)
        self._word_lists = [words for words in word_lists if words]
        # Codes and pseudo-words use the letters of the lists' own script.
        used_characters = set("".join(map("".join, self._word_lists)).lower())
        letters = "".join(c for c in alphabet if c in used_characters and c.isalpha())
        self._letters = letters or self._characters
        capitals = self._letters.upper()
        # Codes that mix letters and digits usually exclude the ambiguous letters.
        distinct = "".join(c for c in capitals if c not in "IO")
        self._symbols = {
            "9": string.digits,
            "1": string.digits[1:],
            "A": capitals,
            "X": string.digits * 2 + distinct,
        }

    def sample_text(self, random: Random, code_probability: float = 0.16) -> str:
        """Return a word or, with `code_probability`, a code. All characters are in the alphabet."""
        while True:
            text = (
                self._sample_code(random)
                if random.random() < code_probability
                else self._sample_word(random)
            )
            if self.is_in_alphabet(text):
                return text
            # An alphabet without digits rejects almost every code.
            code_probability = min(code_probability, 0.5)

    def sample_character(self, random: Random) -> str:
        """Return a letter or digit that can occur alone, as on a door or a platform."""
        character = random.choice(self._symbols["X"])
        return character if self.is_in_alphabet(character) else random.choice(self._letters)

    def is_in_alphabet(self, text: str) -> bool:
        return self._alphabet.issuperset(text)

    def _sample_code(self, random: Random) -> str:
        pattern = random.choice(_PATTERNS)
        if random.random() < 0.25:
            first, second = random.choice("AA9X") * random.randint(1, 4), random.choice("999X")
            pattern = first + random.choice("---./:") + second * random.randint(2, 7)
        text = "".join(random.choice(self._symbols.get(symbol, symbol)) for symbol in pattern)
        return randomize_case(text, random) if random.random() < 0.35 else text

    def _sample_word(self, random: Random) -> str:
        kind = random.random()
        if kind < 0.015 or not self._word_lists:
            return "".join(random.choices(self._characters, k=random.randint(1, 8)))
        if kind < 0.06:
            text = "".join(random.choices(self._letters, k=random.randint(1, 7)))
        elif kind < 0.17:
            # Joined parts of two words resemble names and brands, which no list contains.
            text = self._sample_dictionary_word(random)[: random.randint(1, 4)]
            text += self._sample_dictionary_word(random)[-random.randint(1, 4) :]
        elif kind < 0.24:
            text = random.choice(_PUNCTUATED).format(self._sample_dictionary_word(random))
        elif kind < 0.275:
            text = random.choice(_JOINED).format(
                self._sample_dictionary_word(random), self._sample_dictionary_word(random)
            )
        else:
            text = self._sample_dictionary_word(random)
        return randomize_case(text, random)

    def _sample_dictionary_word(self, random: Random) -> str:
        words = random.choice(self._word_lists)
        first, second = random.choice(words), random.choice(words)
        # Signs use shorter words than dictionaries do.
        return second if len(second) < len(first) and len(first) > 6 else first
