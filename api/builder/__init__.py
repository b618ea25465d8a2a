"""Writing a model in Python. `oarlock.nn` is its public face."""
