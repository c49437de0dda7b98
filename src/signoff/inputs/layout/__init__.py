"""Puts the words of a page in reading order, going only by where they stand.

Words that follow each other on a baseline form a phrase, and phrases at one height form a row.
Columns of prose are read one after the other. Any other rows with several phrases form a table,
which is read row by row, so that a value stays beside its label.
"""

from signoff.inputs.layout.lines import arrange, write
from signoff.inputs.layout.words import Line, Rect, Word, around

__all__ = ["Line", "Rect", "Word", "around", "arrange", "write"]
