"""Write multiple imputations in the layout of the program that a file's name asks for."""

from typing import Any

import narwhals.stable.v2 as nw
import pandas as pd

from fillin.files.catalogue import format_for
from fillin.files.document import Document, Edits
from fillin.files.streams import Target, packing
from fillin.files.writing import write_frame


def write_copies(draws: Any, target: Target, source: Document | None = None) -> str:
    """Write `Imputations` as SPSS or Stata take them, or as mice does. Returns a note, if any."""
    form = format_for(target, new=True)
    if not (form and form.copies_writer):
        long = nw.from_native(draws.long()).to_pandas()
        # R takes an empty cell among categories for a category.
        write_frame(source.as_written(long) if source else long, target, gap="NA")
        return ""
    if source is None:
        source, data = Document({}, []), draws.frame.native
        source.frame = nw.from_native(data).to_pandas() if draws.frame.named else pd.DataFrame(data)
    copies = [Edits(draws.changes(copy)) for copy in range(len(draws))]
    with packing(target) as stream:
        return form.call(form.copies_writer, stream, source, copies)
