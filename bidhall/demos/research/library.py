"""The documents, divided among shelves and indexed by SQLite's full-text search.

One index serves every shelf, so that the scores which different readers report can be compared.
"""

import re
import sqlite3
import weakref
from collections import Counter
from collections.abc import Sequence

from bidhall.demos.research.passages import Passage, split

SHELVES = 4
WORDS = 40
"""Key words in one search."""
MIN_SHARE = 1 / 3
"""The share of the best score that a passage needs, to be found."""
MIN_SUPPORT = 1 / 2
"""The share of a sentence's key words that a passage must hold, to be its source."""

_COMMON = re.compile(
    r"a|about|an|and|any|are|as|at|be|been|by|can|could|did|do|does|for|from|had|has|have|how|i|if|in|is|it|its"
    r"|many|me|much|my|not|of|on|or|our|s|should|t|tell|that|the|their|there|these|they|this|to|was|we|were"
    r"|what|when|where|which|who|whom|whose|why|will|with|would|you"
)
_IDEOGRAPH = re.compile("[\u3040-\u30ff\u4e00-\u9fff]")


class Library:
    """The documents on their shelves. A shelf is the share of the documents that one reader searches."""

    def __init__(self, documents: dict[str, str]) -> None:
        self.shelves: list[list[str]] = [[] for _ in range(min(SHELVES, len(documents)))]
        self.sizes = [0] * len(self.shelves)
        """The characters on each shelf."""
        self._passages: list[Passage] = []
        self._rows: dict[Passage, int] = {}
        self._index = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._index.close)
        self._index.execute(
            "CREATE VIRTUAL TABLE passages USING fts5(text, subject, shelf UNINDEXED, tokenize = porter)"
        )
        # The longest first, each onto the emptiest shelf, leaves the shelves about equally full.
        for file in sorted(documents, key=lambda file: -len(documents[file])):
            self._shelve(file, documents[file], self.sizes.index(min(self.sizes)))

    def _shelve(self, file: str, document: str, shelf: int) -> None:
        self.shelves[shelf].append(file)
        self.sizes[shelf] += len(document)
        for passage in split(file, document):
            subject = f"{file.rsplit('.', 1)[0]} {passage.heading}"
            self._index.execute(
                "INSERT INTO passages (rowid, text, subject, shelf) VALUES (?, ?, ?, ?)",
                (len(self._passages), _spaced(passage.text), _spaced(subject), shelf),
            )
            self._rows[passage] = len(self._passages)
            self._passages.append(passage)

    def search(self, shelf: int, query: str, limit: int) -> list[tuple[float, Passage]]:
        """The passages on one shelf that best match the query's key words, each with its BM25 score.

        A passage far behind the best of any shelf is left out, because a small model makes up an answer from it.
        """
        words = [f'"{word}"' for word in key_words(query)]  # Quoted, a word such as NEAR is only a word.
        match, select = " OR ".join(words) or '""', "SELECT -rank, rowid FROM passages WHERE passages MATCH ?"
        best = self._index.execute(f"{select} ORDER BY rank LIMIT 1", (match,)).fetchone()
        rows = self._index.execute(f"{select} AND shelf = ? ORDER BY rank LIMIT ?", (match, shelf, limit))
        return [(score, self._passages[row]) for score, row in rows if score >= best[0] * MIN_SHARE]

    def ranked_shelves(self, query: str) -> list[int]:
        """The numbers of all shelves, from the one with the best match for the query to the one with the worst."""

        def best_score(shelf: int) -> float:
            return max((score for score, _ in self.search(shelf, query, 1)), default=0)

        return sorted(range(len(self.shelves)), key=best_score, reverse=True)

    def source_of(self, sentence: str, passages: Sequence[Passage]) -> Passage | None:
        """The first of the passages that hold the most key words of the sentence, if that is enough of them."""
        words, look_up = key_words(sentence), "SELECT 1 FROM passages WHERE passages MATCH ? AND rowid = ?"
        held = Counter(
            passage
            for passage in passages
            for word in words
            if self._index.execute(look_up, (f'"{word}"', self._rows[passage])).fetchone()
        )
        # One word, such as the number of a list's item, is no fact.
        enough = max(len(words) * MIN_SUPPORT, 2)
        return next((best for best, count in held.most_common(1) if count >= enough), None)

    def unknown_words(self, query: str) -> list[str]:
        """The query's key words that no document holds."""
        look_up = "SELECT 1 FROM passages WHERE passages MATCH ? LIMIT 1"
        return [w for w in key_words(query) if not self._index.execute(look_up, (f'"{w}"',)).fetchone()]


def key_words(query: str) -> list[str]:
    words = dict.fromkeys(re.findall(r"[^\W_]+", _spaced(query).lower()))
    return [word for word in words if not _COMMON.fullmatch(word)][:WORDS]


def _spaced(text: str) -> str:
    """Chinese and Japanese put no spaces between words, so each character is indexed as one."""
    return _IDEOGRAPH.sub(r" \g<0> ", text)
