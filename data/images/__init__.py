"""Image files: finding them, decoding them, and the lazy column that holds them."""
