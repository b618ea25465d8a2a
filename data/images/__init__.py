"""Image files: finding them, decoding them, and a lazy column of them."""
