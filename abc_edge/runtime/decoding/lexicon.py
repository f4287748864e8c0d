"""The `lexicon` option: the only words that may be returned."""

import logging
import unicodedata
from collections.abc import Collection, Iterable

from abc_edge.errors import OptionError
from abc_edge.runtime.decoding.pattern import Pattern


def index_lexicon(
    lexicon: Iterable[str], alphabet: Collection[str], pattern: Pattern | None
) -> dict[str, str]:
    """Return the entries that match `pattern`, keyed by their lower case.

    Entries with a character outside `alphabet` are dropped with a warning. Raises OptionError if
    no entry remains.
    """
    if isinstance(lexicon, str):
        raise OptionError(f"lexicon must be a list of words, got the string {lexicon[:40]!r}")
    characters, entries, unreadable = set(alphabet), list[str](), list[str]()
    for word in lexicon:
        if not isinstance(word, str):
            raise OptionError(f"lexicon must contain strings, got {repr(word)[:40]}")
        if entry := unicodedata.normalize("NFC", word.strip()):
            (entries if characters.issuperset(entry) else unreadable).append(entry)
    if unreadable:
        message = (
            f"lexicon has {len(unreadable):,} entries with a character that this model cannot "
            f"read, such as {unreadable[0][:40]!r}"
        )
        if not entries:
            raise OptionError(message)
        logging.getLogger("abc_edge").warning("%s; they are ignored", message)
    if not entries:
        raise OptionError("lexicon has no words")
    try:
        if pattern and not (entries := list(filter(pattern.matches, entries))):
            raise OptionError("no word of the lexicon matches the pattern")
    except TimeoutError as error:
        raise OptionError("pattern backtracks excessively on a word of the lexicon") from error
    return {entry.lower(): entry for entry in entries}
