"""A user's edits of a model: each leaves a graph that runs, or is refused and changes nothing."""
