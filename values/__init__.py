"""What flows through a network: the shape of a value, sequences, and the checks of a feed."""
