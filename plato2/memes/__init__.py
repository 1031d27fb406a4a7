"""A data set's memes: their catalogue, labels and descriptions."""
