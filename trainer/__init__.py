"""Training: everything between a resolved config and a trained model.

`training.train` is the whole use case. Below it, a `Run` has the result and any folder, a
`TrainLoop` makes the passes, and a `TrainStep` trains on one batch. Scoring, timing, gradient
checks and sweeps are here too. Nothing here prints: watchers and the log do.
"""
