"""The Graph of a model, the passes that lower it, and the Network that runs it."""
