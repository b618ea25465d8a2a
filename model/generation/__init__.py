"""Generation: a loop outside the graph, which feeds a model the ids that it chooses.

`generator` is the way in for ids, and `texts` for text.
"""
