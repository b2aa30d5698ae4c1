"""Names, titles and descriptions as sparse features."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.data.frames.cells import Cells, spelling

# How many characters are read as words, and as triples. A long text has words enough.
_MOST_AS_WORDS, _MOST_AS_GRAMS = 2000, 60
_MOST_FEATURES = 20_000
_WORD = re.compile(r"\b[^\W\d_]{2,}\b")


@dataclass(frozen=True)
class Text:
    """A column of text, which is read only once a method asks for its features."""

    cells: Cells

    def rows(self, index: Ints | Bools | slice) -> "Text":
        """Return the text of some rows."""
        return Text(Cells("text", self.cells.numbers[index], self.cells.categories))

    def marks(self) -> Any:
        """Return the `hashed` rows. That of a gap is empty."""
        codes, places = np.unique(np.nan_to_num(self.cells.numbers, nan=-1), return_inverse=True)
        texts = [spelling(self.cells.categories[int(code)]) if code >= 0 else "" for code in codes]
        return hashed(texts)[places]

    @cached_property
    def weighted(self) -> tuple[Any, Ints, Floats]:
        """The rows' `tf_idf`."""
        return tf_idf(self.marks())


def has_words(texts: Sequence[str]) -> bool:
    """Tell names and sentences from codes such as "ORD-0042", which are not worth reading."""
    words = [tuple(_WORD.findall(text[:_MOST_AS_WORDS])) for text in texts]
    return 2 * sum(map(bool, words)) > len(words) and len(set(words)) > 1


def hashed(texts: Sequence[str]) -> Any:
    """Mark each text's words, pairs of words and triples of characters in a row of a CSR matrix.

    A row depends on its own text alone, and a feature's place is the same on every machine.
    """
    from sklearn.feature_extraction.text import HashingVectorizer

    def marks(length: int, **settings: Any) -> Any:
        hasher = HashingVectorizer(alternate_sign=False, binary=True, dtype=np.float32, **settings)
        return hasher.transform([text[:length] for text in texts])

    words = marks(_MOST_AS_WORDS, token_pattern=r"\w+", ngram_range=(1, 2))
    return 2 * words + marks(_MOST_AS_GRAMS, analyzer="char_wb", ngram_range=(3, 3))


def tf_idf(marks: Any) -> tuple[Any, Ints, Floats]:
    """Keep the features that rows share, and weigh each by its rarity.

    Return `marks[:, features] * weights`, whose rows have a mean square of 1, and those two.
    """
    features, counts = np.unique(marks.indices, return_counts=True)
    kept = np.sort(np.argsort(-counts, kind="stable")[:_MOST_FEATURES])
    kept = kept[(counts[kept] > 1) & (counts[kept] < marks.shape[0])]
    matrix, weights = marks[:, features[kept]], np.log(marks.shape[0] / counts[kept])
    matrix.data *= weights[matrix.indices]
    size = np.linalg.norm(matrix.data) / marks.shape[0] ** 0.5 or 1.0
    matrix.data /= size
    return matrix, features[kept], weights / size
