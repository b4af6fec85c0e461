"""Messages without what would identify a subject or the user's machine."""

import re
from collections.abc import Collection, Iterable

WITHHELD = "[private]"
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)"""
_PATH = r"(?<!\S)(?:[A-Za-z]:|~|\.\.?)?[/\\]\S*[^\s.,:;)]"
_NUMBERED = r"(?<=\b[Ss]ubject )\d+\b"
_SHORT_NUMBER = re.compile(r"[1-9]\d{0,2}|0")


class Redactor:
    """Takes IDs and paths out of text.

    Messages quote what they list, so anything quoted is withheld unless it is among the ``public`` names of columns and
    regions. Outside quotes, paths and the ``private`` words are. A short number there is a count, and no ID.
    """

    def __init__(self, private: Iterable[object], public: Collection[object]) -> None:
        self._public = {repr(str(name)) for name in public}
        words = {word for word in map(str, private) if word.strip(". ") and not _SHORT_NUMBER.fullmatch(word)}
        self._words = sorted(words - set(map(str, public)), key=len, reverse=True)

    def __call__(self, text: str) -> str:
        """Give the text that may be passed on."""
        known = "|".join(re.escape(word) for word in self._words if word in text) or "(?!)"
        unquoted = re.compile(rf"(?<![^\W_])(?:{known})(?![^\W_])|{_PATH}|{_NUMBERED}")
        parts = re.split(f"({_QUOTED})", text)
        parts[::2] = [unquoted.sub(WITHHELD, part) for part in parts[::2]]
        parts[1::2] = [part if part in self._public else WITHHELD for part in parts[1::2]]
        return re.sub(rf"({re.escape(WITHHELD)})(, \1)+", r"\1", "".join(parts))
