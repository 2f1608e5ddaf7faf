"""What the text of a cell means."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from spinflow.schemas.datasets import Value

Key = float | str
"""A value's identity: all spellings of one value have the same key."""

MISSING_WORDS = frozenset(
    ["", ".", "NA", "N/A", "n/a", "na", "NaN", "nan", "NAN", "NULL", "null", "#N/A", "#NULL!", "<NA>"]
)
AFFIRMATIVE = frozenset(
    ["yes", "y", "t", "ja", "oui", "si", "sí", "sim", "agree", "present", "correct", "case", "high", "on"]
)
NEGATIVE = frozenset(
    ["no", "n", "f", "nein", "nee", "non", "não", "disagree", "absent", "incorrect", "control", "low", "off"]
)
BOOLEANS = {"false": 0.0, "true": 1.0}
ANSWERS = AFFIRMATIVE | NEGATIVE | BOOLEANS.keys()
TIDY_BYTES = bytes(range(ord("!"), ord("~") + 1))
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def tidy(text: str) -> str:
    """Text without the differences that nobody can see: padding, and how accents are stored."""
    text = text.strip().strip("\0")
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def is_tidy(texts: Iterable[str]) -> bool:
    """A quick proof that `tidy` would change none of these, as is usual."""
    return not "".join(texts).encode(errors="replace").translate(None, TIDY_BYTES)


def tidied(texts: list[str]) -> list[str]:
    return texts if is_tidy(texts) else [tidy(text) for text in texts]


def key(value: Value) -> Key | None:
    """A number for numbers and booleans, text for labels, and None for a word that means "missing"."""
    return _text_key(value) if isinstance(value, str) else float(value)


@lru_cache(maxsize=1024)
def _text_key(text: str) -> Key | None:
    text = tidy(text)
    if text in MISSING_WORDS:
        return None
    if NUMBER.fullmatch(text) and math.isfinite(number := float(text)):
        return number
    word = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    if word in BOOLEANS:
        return BOOLEANS[word]
    # Case tells the genotypes AA, Aa and aa apart. In longer labels it is a slip of the hand.
    return word if len(word) > 2 or word in ANSWERS else text


def keys(values: Iterable[Value]) -> set[Key | None]:
    return {key(value) for value in values}


def plain(number: float) -> int | float:
    """A whole number without its point."""
    return int(number) if abs(number) < 2**53 and number == int(number) else number


def distinct_values(labels: Iterable[str]) -> list[Value]:
    """The values among these labels, each in one spelling that does not depend on their order."""
    values: dict[Key | None, Value] = {}
    for label in sorted(labels):
        found = _text_key(label)
        if isinstance(found, float):
            values[found] = bool(found) if label.casefold() in BOOLEANS else plain(found)
        elif found is not None:
            values[found] = found if found in ANSWERS and len(found) > 1 else label
    return list(values.values())


def rank(value: Value) -> tuple[int, float, str, str]:
    """Orders values so that, of any two, the later one becomes +1."""
    if not isinstance(value, str):
        return 0, value, "", ""
    word = value.casefold()
    return 1, (word in AFFIRMATIVE) - (word in NEGATIVE), word, value


def written(value: Value) -> str:
    """A value as it stands in a file."""
    return str(value).lower() if isinstance(value, bool) else str(value)
