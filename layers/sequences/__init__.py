"""The layers that work along sequences: recurrences, attention, windows and pooling over time."""
