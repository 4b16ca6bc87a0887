"""Blocks of notes that stand beside a table, beyond a blank column."""

from collections import Counter
from itertools import groupby, zip_longest

_FEWEST_SAMPLES = 3  # rows, for a block to count as a table
_MOST_ROWS = 0.9  # of a table's, which its own labelled columns fill


def note_columns(rows: list[list[str]], shapes: list[str]) -> list[int]:
    """The columns that hold notes. `shapes` has a letter for each cell's kind."""
    filled = [bool("".join(column).strip()) for column in zip_longest(*shapes, fillvalue=" ")]
    blocks = [list(run) for is_filled, run in groupby(range(len(filled)), filled.__getitem__) if is_filled]
    if len(blocks) < 2:
        return []
    parts = [[shape[block[0] : block[-1] + 1].strip() for shape in shapes] for block in blocks]
    # A sample's row starts with a number, and a note's with its label.
    samples = [[row for row, shape in enumerate(part) if shape[:1] == "n"] for part in parts]
    table = max(samples, key=len)
    if len(table) < _FEWEST_SAMPLES:
        return []
    notes = []
    for block, part, own in zip(blocks, parts, samples, strict=True):
        is_table = 2 * len(own) >= min(len(table), sum(map(bool, part)))
        is_remarks = len(block) == 1 and not own  # one column of words, which `where` may need
        labels = ["".join(row[block[0] : block[0] + 1]) for row in rows]
        if any(part[table[0] :]) and not (is_table or is_remarks or _is_labelled_table(part, labels, table)):
            notes += block
    return notes


def _is_labelled_table(part: list[str], labels: list[str], table: list[int]) -> bool:
    """As long as the table, and with several numbers in each row or with labels that recur."""
    shape, count = Counter(filter(None, part)).most_common(1)[0]
    names = {label for label, own in zip(labels, part, strict=True) if own == shape}
    return count >= _MOST_ROWS * len(table) and (shape.count("n") > 1 or 2 * len(names) <= count)
