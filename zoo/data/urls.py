"""Keeping the passwords in users' URLs out of messages, logs and answers."""

import re
from urllib.parse import quote, unquote

_HIDDEN = "***"
# Up to the last "@", since people type "@", "/" and "#" into passwords unescaped. A lone name is a token.
_LOGIN = re.compile(r"(?:[\w+.-]+:/+)?+(?:[^:/]*:(.+)|([^:/]+))@", re.DOTALL)
# Many cameras take their login in the path or the query.
_FIELD = re.compile(r"(?:pass(?:word|wd)?|pwd|pas|token|secret|key|auth)=([^&;]+)", re.IGNORECASE)


def _secret_spans(url: str) -> list[tuple[int, int]]:
    login = _LOGIN.match(url)
    spans = [login.span(1 if login[1] else 2)] if login else []
    return spans + [field.span(1) for field in _FIELD.finditer(url)]


def hide_password(url: str, message: str | None = None) -> str:
    """`url` with stars for its password or, if given, a `message` that may quote the URL or a piece of it.

    Args:
        url: A server's or camera's address as the user typed it. It need not be well formed.
        message: Text from a library, such as an exception's.

    Example:
        >>> hide_password("rtsp://ann:s3cret@door/live")
        'rtsp://ann:***@door/live'
    """
    spans = _secret_spans(url)
    if message is None:
        shown, done = "", 0
        for start, end in sorted(spans):
            shown += url[done:start] + _HIDDEN if start >= done else ""
            done = max(done, end)
        return shown + url[done:]
    secrets = {url[start:end] for start, end in spans}
    # A parser that misreads the URL quotes the password up to its first mark.
    secrets |= {piece for secret in secrets for piece in re.split(r"[/?#@:\[\]]", secret) if len(piece) > 1}
    spellings = {
        s for secret in secrets for s in (secret, unquote(secret), quote(secret), repr(secret)[1:-1])
    }
    parts = message.split(url) if url else [message]
    for secret in sorted(spellings, key=len, reverse=True):
        parts = [re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", _HIDDEN, part) for part in parts]
    return hide_password(url).join(parts)
