"""Learning from use: recording ratings, the sums that a suggestion reads, and taking both in and out."""
