"""Read a column as text: which of its marks are gaps, and which are categories."""

from fillin.data.notation import MARKS, SIGNS, SURE_MARKS, is_number
from fillin.files.settings import assumed
from fillin.files.texts import Texts
from fillin.files.values.gaps import Codes, na_is_a_code, without_gaps
from fillin.files.values.parsing import FEW_NUMBERS, Parsed
from fillin.files.values.text import Text


def as_categories(name: str, texts: Texts, codes: Codes, marks_in_use: set[str]) -> Parsed:
    """Read a column as text. `marks_in_use` are the gaps of the file's typed columns."""
    distinct = texts.unique()
    categories = set(distinct[:1000].to_pylist()) - {""}
    marks = set(SURE_MARKS)
    if any(char.isalnum() for category in categories - MARKS for char in category):
        marks |= marks_in_use & MARKS
    else:  # Among categories such as * and **, *** is one more.
        marks -= {"***"} if categories - SURE_MARKS else set()
    notes: list[str] = []
    if "NA" in categories - codes.gaps and na_is_a_code(
        name, categories - MARKS, "NA" in marks_in_use
    ):
        marks.remove("NA")
        notes.append(assumed(f"Took NA in {name!r} as a code, not a gap", "missing", {name: "NA"}))
    gaps = codes.among(marks)
    words = sorted(category for category in categories - gaps if not is_number(category))
    fractions = sum(
        is_number(category.strip(SIGNS)) and not category.isdigit() for category in categories
    )
    if words and fractions > max(FEW_NUMBERS, len(categories) / 2):
        notes.append(f"Read {name!r} as text, since {words[0]!r} is unlike its other numbers.")
    kept, used = without_gaps(distinct, gaps)
    cells = without_gaps(texts, gaps)[0] if kept.null_count else texts
    return Parsed(cells, Text(), gaps, used, notes=notes)
