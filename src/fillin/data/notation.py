"""How people write numbers, gaps and the names of ids, in files and in frames alike."""

import re
from string import ascii_lowercase

ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|isbn|sku)$"
    r"|^(|rownames|unnamed: \d+|(user|item|movie)(id)?)$)|[a-z](Id|ID)$"
)

# These are gaps in any column. The last are Excel's errors, in English and other languages.
SURE_MARKS = frozenset(
    [
        *("NA", "N/A", "n/a", "N/a", "n.a.", "N.A.", "<NA>", "#n/a", "NaN", "nan", "NaT"),
        *("NULL", "null", "Null", "\\N", "?", "***"),
        *("#N/A", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
        *("#NV", "#N/D", "#N/B", "#\u041d/\u0414", "#SAKNAS!", "#WERT!", "#BEZUG!", "#ZAHL!"),
        *("#VALEUR!", "#¡VALOR!", "#VALOR!", "#VALORE!", "#WAARDE!", "#¡DIV/0!", "#DEEL/0!"),
        "#ДЕЛ/0!",
    ]
)
# These could be categories, so they are gaps among numbers and dates, and then in the whole file.
MARKS = SURE_MARKS | {
    *("", "na", "Na", "NAN", "Nan", "-nan", "n.a", "??", "???", "*", "**", "****"),
    *("-", "--", "---", "\u2013", "\u2014", ".", "..", "...", ":", "\u2026"),
    *(f".{letter}" for letter in ascii_lowercase),  # Stata's reasons for a gap.
}
# These are gaps only among measurements: beside a few small numbers they are categories.
WORDS = frozenset(
    [
        *("none", "nil", "missing", "unknown", "undefined", "not available", "no data"),
        *("0000-00-00", "0000-00-00 00:00:00"),
        *("k.a.", "k. a.", "n.v.", "n.b.", "n/d", "s/d", "n.r.", "(na)", "[x]", "н/д"),
    ]
)

# For each decimal mark, the characters that may group thousands.
THOUSANDS = {mark: f"{other} \u00a0\u202f\u2009'\u2019" for mark, other in (".,", ",.")}
# For each decimal mark, a number with no unit. Both Python and Arrow take these patterns.
NUMBER = {
    mark: rf"^[-+]?((\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}})"
    rf"([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d{{1,3}})?$"
    for mark, group in THOUSANDS.items()
}
# What may stand round a number: a currency, a percent sign or an accountant's minus.
SIGNS = "$€£¥%()-+\u2212 \u00a0"
# How a line of comment begins. "#N/A", "#id" and "% of total" may begin a row of the table.
COMMENT = r"(#+([^\w,;|]|$)|##|```|//|%+$|% [A-Z])"
# What may follow a value: a footnote's sign, Eurostat's letters, or a laboratory's qualifier.
FLAG = r"( ?[*†‡#]{1,3}| ?[(\[][A-Za-z]{1,2}[)\]]| [AEJPRU]| b?c?d?e?f?n?p?r?u?z?)"
# Cells that stand for a value below a limit which they do not give. The second may be gaps too.
BELOW_LIMIT = r"(?i:^(< ?(lod|l?loq|[mr]?dl|rl)|bdl|blo?q|trace|not detected)$)"
NOT_DETECTED = r"(?i:^n\.?d\.?$)"
# A range of numbers, and of days.
BAND = re.compile(r"(\W{0,2}\d[\d.,]*)(?: ?[-\u2013] ?| to )(\W{0,2}\d[\d.,]*)")
PART_OF_DATE = re.compile(r"(1[7-9]|2[01])\d\d(-(0[1-9]|1[0-2]))?")
_QUALIFIED = re.compile(rf"([<>]=?|[≤≥])? ?(.*?\d.*?|[-:.]+)(\+)?{FLAG}?")


def unqualified(text: str) -> tuple[str, int]:
    """Take the flag or the sign of censoring off a value, and say on which side the truth is.

    Example:
        >>> unqualified("<0.5"), unqualified("250,000+"), unqualified("8.5 u")
        (('0.5', -1), ('250,000', 1), ('8.5', 0))
    """
    if len(text) > 40 or not (found := _QUALIFIED.fullmatch(text)):
        return text, 0
    sign, value, plus, _ = found.groups("")
    return value, -1 if sign[:1] in ("<", "≤") else int(bool(sign or plus))


def is_number(text: str) -> bool:
    """Tell whether a text is a number, with either decimal mark."""
    return any(re.match(pattern, text.strip()) for pattern in NUMBER.values())


def as_number(text: str) -> float | None:
    """Read a number that has either decimal mark and no thousands mark, or return None."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None
