"""Columns of free text."""

import re
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import HashingVectorizer

from automl_forest.contract.cells import Cells
from automl_forest.contract.column import Column

N_GRAM_WIDTH = 2**18
FEWEST_TEXTS = 20
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, Burmese, Khmer, Japanese and Chinese, which put no spaces between words."""


@dataclass
class Text(Column):
    """Sentences, as counts of word n-grams. They are kept sparse, beside the table's other features."""

    by_character: bool = False
    """Whether each character of a script without spaces counts as a word."""

    @classmethod
    def learn(cls, cells: Cells, declared: bool = False) -> Column | None:
        texts = sorted(set(cells.keys) - {""})
        sample = texts[:: len(texts) // 1000 + 1]
        n_unspaced = len(re.findall(f"[{_UNSPACED}]", "".join(sample)))
        n_words = sum(len(text.split()) for text in sample) + n_unspaced / 3
        are_varied = len(texts) >= FEWEST_TEXTS and len(texts) > min(0.3 * len(cells), 1000)
        return cls(cells.name, n_unspaced > 0) if declared or (are_varied and n_words >= 3 * len(sample)) else None

    @property
    def features(self) -> list[str]:
        return []

    def n_grams(self, cells: Cells) -> csr_matrix:
        word = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+" if self.by_character else r"\w+"
        vectorizer = HashingVectorizer(
            token_pattern=f"{word}|[!?$%]", ngram_range=(1, 2), n_features=N_GRAM_WIDTH, alternate_sign=False, norm=None
        )
        return vectorizer.transform(cells.keys).astype(np.float32)[cells.codes]
