"""Arithmetic on arrays, for layers and optimizers. Nothing here knows of a config or a layer.

reference/ is the interface, in plain NumPy. cpu/ and cuda/ inherit it, and override what they make
fast. `devices.open_device` gives one of the three by name.
"""
