"""Guesses about how a file is written: its header, quotes, decimal marks, dates, units and totals.

The readers in sources/ hand a table a parser from `parser`, through which everything else reads
its cells, so typed data is never guessed at. Besides them only forecast/times.py imports this
package, to write times as the file does.
"""
