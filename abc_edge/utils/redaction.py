"""Removal of credentials from source strings, messages, exceptions and log records.

`AbcEdgeError` calls this module, so it imports nothing from the package.
"""

import logging
import os
import re

_MASK = "***"
_MAX_URL_LENGTH, _MAX_USER_INFO_LENGTH = 4096, 256

# `pathlib` reduces `://` to `:/`, so one slash is enough after a network scheme or before a user.
_URL_PREFIX = re.compile(
    r"""
      (?<![a-z0-9+])[a-z][a-z0-9+]{1,15}:(?://+|/(?=[^\s/:]{0,256}:\S{0,256}@))
    | (?:rt[sm]ps?|https?|tcp|udp)(?::/|//)
    # Without a scheme: user:password@host, or host/path?name=value.
    | (?<![^\s'"(])(?=[a-z][\w.-]{0,64}:(?![/\\])\S{1,256}@\w
                   | \w[\w-]{0,64}[.:][\w.:-]{1,256}/[^\s?]{0,256}\?\S{0,256}=)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_UNFINISHED_USER_INFO = re.compile(
    r"[^\s/:\[]*:(?!\d+(?:[/?:,'\"]|\s|$))[^\s@]+(?: [^\s@]+)*? \S*@"
)
_HOST_WITHOUT_USER_INFO = re.compile(
    r"(?:(?:localhost|\d+(?:\.\d+){3}|\[[\da-f:]+\])(?::\d+)?|[\w-]+(?:\.[\w-]+)+)[/?]"
)
# If this matches, a later `@` is part of a query value.
_BEFORE_QUERY = re.compile(
    r"(?:[^?]*@[\w.-]+(?::\d+)?(?:/[^?@]*)?|[\w.-]+(?::\d+)?/[^?@]*)(?=\?[^@]*=)"
)
_PIPELINE_ELEMENT = re.compile(r"(?<![\w/.-])\w+(?:src|bin3?)\s")
_SECRET_PROPERTY = re.compile(
    r"""(?<=\s)((?:[\w-]{0,32}(?:pass(?:word|wd|phrase)?|pwd?|token|secret|key|auth|signature
                |user(?:-id|name)?|proxy-id|streamid|headers|cookies))\s*=\s*)
        (?:"(?:\\.|[^"\\])*"|'[^']*'|(?:\\.|\S)*)""",
    re.IGNORECASE | re.VERBOSE,
)


def redact_credentials(text: str) -> str:
    """Return `text` with the secrets of every URL and GStreamer pipeline in it replaced by `***`.

    The secrets are a URL's user information, query values and fragment, and a pipeline's
    credential properties. Paths of local files are unchanged. The function is idempotent.
    """
    if os.path.exists(text):
        return text
    if _PIPELINE_ELEMENT.search(text):
        text = _SECRET_PROPERTY.sub(rf"\1{_MASK}", text)
    parts, position = [], 0
    while prefix := _URL_PREFIX.search(text, position):
        start, end = prefix.end(), _find_url_end(text, prefix)
        is_local_path = os.path.exists(text[prefix.start() : end])
        remainder = text[start:end]
        parts += [text[position:start], remainder if is_local_path else _redact_url(remainder)]
        position = end
    return "".join([*parts, text[position:]])


def redact_source(source: str) -> str:
    """Redact a whole source string, in which a URL extends to the end even if it has spaces."""
    prefix = _URL_PREFIX.match(source.strip())
    if prefix and not os.path.exists(source):
        return prefix[0] + _redact_url(source.strip()[prefix.end() :])
    return redact_credentials(source)


def redact_exception(error: BaseException | None) -> None:
    """Redact in place the text of `error` and of the exceptions chained to it."""
    pending, visited = [error], set()
    while pending:
        if (error := pending.pop()) is None or id(error) in visited:
            continue
        visited.add(id(error))
        error.args = tuple(
            redact_credentials(value) if isinstance(value, str) else value for value in error.args
        )
        # OSError and the command-line parser's errors format these attributes instead of `args`.
        for name in ("filename", "filename2", "message"):
            value = getattr(error, name, None)
            if isinstance(value, str | os.PathLike):
                redacted = redact_credentials(str(value))
                if redacted != str(value):
                    setattr(error, name, redacted)
        pending += [error.__cause__, error.__context__]


def _find_url_end(text: str, prefix: re.Match[str]) -> int:
    """Return the index in `text` after the URL that starts with `prefix`."""
    start = prefix.end()
    # A password may contain spaces.
    user_info = _UNFINISHED_USER_INFO.match(text, start, start + _MAX_USER_INFO_LENGTH)
    quote = text[prefix.start() - 1 : prefix.start()]
    pattern = r"\S*"
    if quote in ("'", '"'):
        pattern = rf".{{0,{_MAX_URL_LENGTH}}}?(?={quote}(?:[\s:,.;)\]]|$))|\S*"
    match = re.compile(pattern).match(text, user_info.end() if user_info else start)
    end = match.end() if match else start
    # In a message, a colon or a comma after the URL belongs to the sentence.
    return end - 1 if start < end < len(text) and text[end - 1] in ":," else end


def _redact_url(remainder: str) -> str:
    """Redact the part of a URL that follows its scheme."""
    if len(remainder) > _MAX_URL_LENGTH:
        return _MASK
    user_info = ""
    if not _HOST_WITHOUT_USER_INFO.match(remainder) and not remainder.startswith("/"):
        # Passwords are typed unescaped, so the user information extends to the last `@`.
        before_query = _BEFORE_QUERY.match(remainder)
        index = (before_query[0] if before_query else remainder).rfind("@")
        if index >= 0 and not re.fullmatch(r"\d+/\d+x\d+@\d+", remainder):  # A CSI camera's mode.
            user_info, remainder = f"{_MASK}@", remainder[index + 1 :]
    remainder, fragment_mark, _ = remainder.partition("#")
    # Some cameras take `name=value` pairs in the path.
    remainder = re.sub(r"=[^&]+", f"={_MASK}", remainder)
    path, query_mark, query = remainder.partition("?")
    query = "&".join(item if "=" in item or not item else _MASK for item in query.split("&"))
    return user_info + path + query_mark + query + (fragment_mark and f"#{_MASK}")


def _redact_log_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = redact_credentials(record.getMessage()), None
    if record.exc_info:
        redact_exception(record.exc_info[1])
    return True


logging.getLogger("abc_edge").addFilter(_redact_log_record)
