"""The styles of text and of booleans."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fillin.core.arrays import Array
from fillin.files.texts import Texts


@dataclass(frozen=True)
class Text:
    """The style of a column that is read as it is typed."""

    def parse(self, texts: Texts) -> Any:
        return texts

    def spell(self, values: Array, bounds: object = None) -> Texts:
        return pa.array(list(map(str, values.tolist())), pa.large_string())


@dataclass(frozen=True)
class Booleans:
    """The style of a column of true and false, in any letter case."""

    examples: Texts

    def parse(self, texts: Texts) -> Any:
        """Return an Arrow array of the values, null wherever a cell is neither."""
        words = pa.array(["false", "true"], pa.large_string())
        return pc.index_in(pc.ascii_lower(texts), words).cast(pa.bool_())

    def spell(self, values: Array, bounds: object = None) -> Texts:
        """Write values in the column's commonest letter case."""
        usual = Counter(self.examples.to_pylist()).most_common(1)[0][0]
        case = str.upper if usual.isupper() else str.lower if usual.islower() else str.title
        return pa.array([case(str(bool(value))) for value in values], pa.large_string())
