"""`oarlock serve`: a model behind HTTP. `server` is the way in.

A request passes `access`, `admission` and an endpoint's checks, and then waits in `batches`.
"""
