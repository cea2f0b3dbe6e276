"""One module for each contestant. `spellings(cell, inputs)` yields its ways to do a cell; the quickest counts."""
