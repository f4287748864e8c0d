"""The `pattern` option: a regular expression that a whole text must match."""

import logging

from abc_edge.errors import OptionError
from abc_edge.runtime.decoding.value_marks import find_separators

MAX_PATTERN_LENGTH = 10_000
MATCH_TIMEOUT_SECONDS = 0.05
"""An ordinary match takes microseconds. Only catastrophic backtracking reaches this."""
# Many fonts draw these pairs alike, so in a code only the pattern can decide between them.
_LOOK_ALIKES = {"O": "0", "o": "0", "0": "O", "I": "1", "l": "1", "1": "I"}
_MAX_SUBSTITUTED_FRACTION = 0.35
_MAX_SEARCH_STEPS = 256


class Pattern:
    """Matches without regard to case, because "o" and "O" are often indistinguishable."""

    def __init__(self, pattern: str) -> None:
        import regex  # Unlike `re`, it has a timeout. Deferred, to keep start-up short.

        if not isinstance(pattern, str) or not 0 < len(pattern) <= MAX_PATTERN_LENGTH:
            raise OptionError(
                f"pattern must be a string of 1 to {MAX_PATTERN_LENGTH:,} characters, "
                f"got {repr(pattern)[:60]}"
            )
        try:
            self._exact = regex.compile(pattern)
            self._caseless = regex.compile(pattern, regex.IGNORECASE)
        except (regex.error, RecursionError, OverflowError, MemoryError) as error:
            raise OptionError(f"pattern is not a regular expression: {error}") from error
        self._has_timed_out = False

    def matches(self, text: str, match_case: bool = False, partial: bool = False) -> bool:
        """Return whether all of `text` matches, or if `partial` whether a match starts with it.

        Logs once and raises TimeoutError on a timeout.
        """
        compiled = self._exact if match_case else self._caseless
        try:
            return bool(
                compiled.fullmatch(
                    text, partial=partial, concurrent=False, timeout=MATCH_TIMEOUT_SECONDS
                )
            )
        except TimeoutError:
            if not self._has_timed_out:
                self._has_timed_out = True
                logging.getLogger("abc_edge").warning(
                    "pattern backtracks for over %g s on a text of %d characters, which is "
                    "dropped: avoid a repeated group whose alternatives overlap",
                    MATCH_TIMEOUT_SECONDS,
                    len(text),
                )
            raise

    def adapt_text(self, text: str) -> dict[int, str] | None:
        """Return the characters of a match by their indices in `text`, or None if there is none.

        Separators that carry no value may be skipped. In a text with a digit, a few characters may
        be replaced by their look-alikes.
        """
        if not text or self.matches(text):
            return dict(enumerate(text)) or None
        separators = find_separators(text)
        budget = int(_MAX_SUBSTITUTED_FRACTION * len(text)) * any(map(str.isdigit, text))
        # Depth first, with the unchanged character before the alternatives.
        stack: list[tuple[tuple[str, ...], int]] = [((), budget)]
        for _ in range(_MAX_SEARCH_STEPS):
            if not stack:
                break
            characters, budget = stack.pop()
            index, prefix = len(characters), "".join(characters)
            if not self.matches(prefix, partial=index < len(text)):
                continue
            if index == len(text):
                return {i: character for i, character in enumerate(characters) if character}
            if index in separators:
                stack.append(((*characters, ""), budget))
            elif budget and text[index] in _LOOK_ALIKES:
                stack.append(((*characters, _LOOK_ALIKES[text[index]]), budget - 1))
            stack.append(((*characters, text[index]), budget))
        return None

    def apply_case(self, text: str) -> str:
        """Return `text` as it is, or in upper, lower or title case, whichever matches exactly."""
        variants = dict.fromkeys([text, text.upper(), text.lower(), text.title()])
        matching = (v for v in variants if len(v) == len(text) and self.matches(v, match_case=True))
        return next(matching, text)
