"""Files and frames as batches of rows, and their cells as numbers, dates and flags."""
