"""Other systems' formats: the importers of their models and weights, and the export to ONNX.

Foreign meaning is translated here, once. Layers know nothing of it.
"""
