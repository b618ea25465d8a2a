"""From a table of series over time to the windows that a forecaster reads.

`history` reads the rows into series, `panel` puts those on the regular grid of a `clock`, `layout`
says what a window feeds to each data layer, and `samples` chooses the windows.
"""
