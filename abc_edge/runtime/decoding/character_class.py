"""The `allow` option: characters and ranges, as between the brackets of a character class."""

import re
import unicodedata
from collections.abc import Collection

from abc_edge.errors import OptionError

_ITEM = re.compile(r"(.)-(.)|.", re.DOTALL)


def parse_character_class(allow: str, alphabet: Collection[str]) -> set[str]:
    """Return the characters of `alphabet` that `allow` names, such as "A-Z0-9.".

    A hyphen is literal where it is first or last, or cannot form a range, as in "0123456789-.".
    Raises OptionError for a character or a whole range that is not in `alphabet`.
    """
    if not isinstance(allow, str) or not allow:
        raise OptionError(f"allow must be a non-empty string, got {allow!r}")
    text, position, allowed = unicodedata.normalize("NFC", allow), 0, set[str]()
    while match := _ITEM.match(text, position):
        item, first, last = match[0], match[1], match[2]
        if first and first > last:
            if _is_same_kind(first, last):
                raise OptionError(f"allow has the reversed range {item!r}")
            item, first = first, None
        members = {c for c in alphabet if (first <= c <= last if first else c == item)}
        if not members:
            raise OptionError(f"allow has {item!r}, which this model cannot read")
        allowed |= members
        position += len(item)
    return allowed


def _is_same_kind(first: str, last: str) -> bool:
    return (first + last).isdigit() or (first + last).isalpha()
