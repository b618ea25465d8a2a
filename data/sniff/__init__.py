"""What the text in a cell means: numbers, dates, names, words and pictures."""
