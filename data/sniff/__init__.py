"""Guesses about how a file is written: its header, quotes, decimal marks, dates, units and totals.

Only the readers in sources/ import this package, so typed data is never guessed at. They hand a
table a parser from `parser`, through which everything else reads its cells.
"""
