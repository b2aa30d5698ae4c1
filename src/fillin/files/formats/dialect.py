"""Find a text file's encoding and separator, each by one library call."""

import codecs
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import filterfalse

import numpy as np

from fillin.core.errors import FillinError
from fillin.core.messages import Argument
from fillin.data.notation import COMMENT, MARKS, is_number
from fillin.files.layout.pattern import SAMPLE_ROWS, longest_stretch, shape_of
from fillin.files.values.numbers import is_one_value

# Each further candidate wins on some Western files by chance: cp1250 on many name lists and all
# prices in pounds, cp932 on Muñoz and cp949 on 25°C.
_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1251", "cp1252", "cp1253", "cp1254", "shift_jis", "euc-kr", "gb18030"),
]
_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
# Quotes and their escapes, with a weight: one 'Braeburn' must not outvote standard quoting.
_QUOTING = {("", ""): 1.0, ('"', ""): 1.0, ('"', "\\"): 0.99, ("'", ""): 0.75, ("'", "\\"): 0.74}
_SAMPLE_BYTES = 100_000
_QUOTED = re.compile(r""""[^"\n]*"|(?<!\w)'[^'\n]*'(?!\w)""")


@dataclass(frozen=True)
class Dialect:
    """How cells are separated and quoted. A space as the separator means any run of blanks."""

    separator: str = ","
    quote: str = '"'
    escape: str = '"'


def find_encoding(content: bytes, given: str | None) -> str:
    """Name a codec that decodes the content and encodes it back, byte-order mark included."""
    if given is None and content.isascii() and b"\0" not in content:
        return "utf-8"
    if given is None:
        import chardet

        found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
        given = found["encoding"] or "utf-8"
    try:
        "".encode(given)
    except (LookupError, ValueError):
        raise FillinError(f"There is no encoding {given!r}. Try utf-8 or cp1252.") from None
    name = codecs.lookup(given).name.removesuffix("-sig")
    if name in ("utf-16", "utf-32"):
        return f"{name}-{'be' if content.startswith(chr(0xFEFF).encode(name + '-be')) else 'le'}"
    return "utf-8" if name == "ascii" else name


def to_utf8(content: bytes, given: str | None) -> tuple[bytes, str]:
    """Recode the content, in which the cells are then found. Returns its own encoding, too."""
    encoding = find_encoding(content, given)
    try:
        is_plain = encoding == "utf-8" and content.isascii()
        return content if is_plain else content.decode(encoding).encode(), encoding
    except UnicodeError:
        raise wrong_encoding(encoding) from None


def wrong_encoding(encoding: str) -> FillinError:
    """Build the error for bytes that an encoding does not allow."""
    return FillinError(
        f"The file is not {encoding} text. Name its encoding with ", Argument("encoding"), "."
    )


def find_dialect(content: bytes, separator: str | None) -> Dialect:
    """Pick the dialect that CleverCSV scores highest on a sample of UTF-8 content."""
    if separator is not None:
        separator = _SEPARATOR_WORDS.get(separator.lower(), separator)
        if not separator or set(separator) & set('"\r\n\0'):
            raise FillinError(f"{separator!r} cannot be a separator.")
    lines = _sample_lines(content)
    sample = "\n".join(lines)
    separators = [separator] if separator else _possible_separators(lines)
    present = [sign for sign in (*separators, '"', "'") if sign in sample]
    if present == [","] and all("," in line for line in lines[:-1] or lines):
        return Dialect()  # There is nothing to choose, and scoring takes 0.1 ms a cell.
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    weights = {
        SimpleDialect(each[0], quote, escape): weight
        for each in separators
        for (quote, escape), weight in _QUOTING.items()
        if escape + quote in sample
    }
    scores = ConsistencyDetector().compute_consistency_scores(sample, list(weights))
    best = max(weights, key=lambda dialect: weights[dialect] * (scores[dialect].Q or 0))
    quote = best.quotechar or '"'  # Our splitter takes a stray one as it is.
    return Dialect(separator or best.delimiter.replace(":", "::"), quote, best.escapechar or quote)


def _sample_lines(content: bytes) -> list[str]:
    """Take the lines of the table's body, whatever parts its cells, and the line above them."""
    whole = content[:_SAMPLE_BYTES].splitlines()
    if len(content) > _SAMPLE_BYTES or len(whole) > 3 * SAMPLE_ROWS:
        half = len(content) // 2
        middle = content[half : half + _SAMPLE_BYTES // 10].splitlines()[1:-1]
        tail = content[max(half, len(content) - _SAMPLE_BYTES // 10) :].splitlines()[1:]
        whole = whole[:SAMPLE_ROWS] + middle[:SAMPLE_ROWS] + tail[-SAMPLE_ROWS:]
    lines = [line.decode("utf-8-sig", "ignore") for line in whole if line.strip() and 0 not in line]
    lines = list(filterfalse(re.compile(COMMENT).match, lines)) or lines or [""]
    text = "\n".join(lines)
    if '"' in text or "'" in text:
        text = _QUOTED.sub(lambda cell: re.sub(r"[\s,;|]", "", cell[0][1:-1]), text)

    def stretch(separator: str | None) -> tuple[float, slice]:
        rows = [line.split(separator) for line in text.split("\n")]
        return longest_stretch(np.array(list(map(len, rows))), rows.__getitem__)

    separators = [",", *(mark for mark in ";\t|" if mark in text), *([None] if " " in text else [])]
    body = max(map(stretch, separators), key=lambda pair: pair[0])[1]
    # Names and sentences can agree in their number of words by chance.
    is_sure = len(lines[body]) > 4 and all(re.search(r"\d", line) for line in lines[body][1:5])
    if is_sure and not lines[0].startswith("sep="):
        lines = lines[max(0, body.start - 1) : body.stop]
    return lines[:SAMPLE_ROWS]


def _has_spaced_value(line: str) -> bool:
    """Tell whether a space sets off a number or a quoted cell."""
    words = line.strip().split(" ")
    return len(words) > 1 and any(is_number(word) or word.startswith('"') for word in words)


def _possible_separators(lines: list[str]) -> list[str]:
    """List them, the most usual first, without those that would cut 2,5 or New York in two."""

    def most(holds: Callable[[str], object]) -> bool:
        return 2 * sum(bool(holds(line)) for line in lines) >= len(lines)

    first, *others = lines
    if hint := re.fullmatch(r"sep=([^\"':])", first):  # Excel's way to name it.
        return [hint[1]]
    if most(re.compile(r"^[-\d.? ]*[\d.?]  +[-\d.?]").match):  # Numbers in aligned columns.
        return [" "]
    words = [line.split() for line in lines]
    is_named = not re.search(r"[\s,;|#]|::", first.strip())  # The header of one column.
    if is_named and all(is_one_value(line) for line in others if line.strip() not in MARKS):
        return [";" if any("," in line for line in others) else ","]
    even = len({len(row) for row in words[:1] + words[2:]}) == 1 and "\t" not in lines[-1]
    spaced = most(_has_spaced_value) or (even and shape_of(lines[-1]) != "date")
    # CleverCSV knows only single characters, so a colon is scored for MovieLens's "::".
    rare = {":": most(lambda line: "::" in line), " ": spaced}
    return [",", ";", "\t", "|", *filter(rare.get, rare)]
