"""A config with its weights and preprocessing: opening it, saving it and predicting with it."""
