"""From a user's files, or columns in memory, to batches of arrays.

    sources/ -> Table -> Pipeline (encoders/, splits/) -> Dataset -> Batch

Nothing here knows of layers or of training. Guesses about how a file is written stay in sniff/.
"""
