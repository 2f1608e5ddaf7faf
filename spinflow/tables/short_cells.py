"""CSV in which every cell is one digit, or one of two short words, or missing: the usual binary data.

Its cells can be picked out of the bytes with array operations, several times faster than a general parser.
"""

from collections.abc import Callable, Sequence

import numpy as np

from spinflow.arrays import Array
from spinflow.tables.table import MISSING

GAPS = ("", "NA")
DIGITS = frozenset([*GAPS, *map(str, range(-9, 10))])
LONGEST_WORD = 8  # bytes, with any quotes, that make one integer
CHUNK_BYTES = 2**17  # the temporary arrays stay in the cache
ZERO, NEWLINE = ord("0"), ord("\n")


def read_digits(text: bytes, start: int, width: int, delimiter: str) -> Array | None:
    """The rows from `start` on as bytes, or None if the text is anything else."""

    def read(chunk: bytes) -> Array | None:
        cells = _even_rows(chunk, width, ord(delimiter))
        return _uneven_rows(chunk, width, ord(delimiter)) if cells is None else cells

    return _in_chunks(text, start, read)


def read_words(text: bytes, start: int, width: int, delimiter: str, words: Sequence[str]) -> Array | None:
    """Likewise for these words, quoted or not, as their positions in the list."""
    meanings = [*((word, place) for place, word in enumerate(words)), *((gap, MISSING) for gap in GAPS)]
    spellings = {form.format(word).encode(): code for word, code in meanings for form in ("{}", '"{}"')}

    def read(chunk: bytes) -> Array | None:
        if (ends := _cell_ends(chunk, width, ord(delimiter))) is None:
            return None
        spare = LONGEST_WORD + 1 - np.diff(ends, prepend=-1)
        if spare.min() < 0:
            return None
        before = np.ndarray(len(chunk), "<u8", bytes(LONGEST_WORD) + chunk, strides=1)
        keys = before.take(ends) >> (8 * spare).view(np.uint64)
        cells, n_known = np.zeros(len(ends), np.int8), 0
        for spelling, code in spellings.items():
            found = keys == int.from_bytes(spelling, "little")
            cells += found.view(np.int8) * code
            n_known += int(np.count_nonzero(found))
            if n_known == len(ends):
                return cells.reshape(-1, width)
        return None

    return _in_chunks(text, start, read)


def _in_chunks(text: bytes, start: int, read: Callable[[bytes], Array | None]) -> Array | None:
    """`read` gets whole lines, each ended by a line feed."""
    if not text.endswith(b"\n"):
        text += b"\r\n" if b"\r\n" in text else b"\n"
    chunks = []
    while start < len(text):
        end = text.find(b"\n", start + CHUNK_BYTES) + 1 or len(text)
        chunk = text[start:end].replace(b"\r\n", b"\n") if text[end - 2] == ord("\r") else text[start:end]
        if (cells := read(chunk)) is None:
            return None
        chunks.append(cells)
        start = end
    return np.concatenate(chunks)


def _cell_ends(chunk: bytes, width: int, delimiter: int) -> Array | None:
    """Where each cell ends, or None unless every line has `width` of them."""
    codes = np.frombuffer(chunk, np.uint8)
    is_newline = codes == NEWLINE
    ends = np.flatnonzero(is_newline | (codes == delimiter))
    is_even = len(ends) == np.count_nonzero(is_newline) * width and is_newline[ends[width - 1 :: width]].all()
    return ends if is_even else None


def _even_rows(chunk: bytes, width: int, delimiter: int) -> Array | None:
    """Where no cell is signed or missing, each is two bytes: a digit, and what ends it."""
    if len(chunk) % (2 * width):
        return None
    zeros = np.full(width, ZERO + (delimiter << 8), np.uint16)
    zeros[-1] = ZERO + (NEWLINE << 8)
    digits = np.frombuffer(chunk, "<u2").reshape(-1, width) - zeros
    return digits.astype(np.int8) if digits.max() < 10 else None


def _uneven_rows(chunk: bytes, width: int, delimiter: int) -> Array | None:
    """Read each cell from the two bytes before its end, then check that no byte went unread."""
    padded = np.frombuffer(b"\n\n" + chunk, np.uint8)
    if (ends := _cell_ends(chunk, width, delimiter)) is None:
        return None
    last, before = padded[1:].take(ends), padded.take(ends)
    digits = last - ZERO
    is_digit = digits < 10
    is_negative = is_digit & (before == ord("-"))
    is_na = (last == ord("A")) & (before == ord("N"))
    if len(ends) + sum(map(np.count_nonzero, (is_digit, is_negative, is_na, is_na))) != len(chunk):
        return None
    numbers = digits.view(np.int8) * (is_digit.view(np.int8) - 2 * is_negative.view(np.int8))
    return np.asarray(numbers + (~is_digit).view(np.int8) * MISSING).reshape(-1, width)
