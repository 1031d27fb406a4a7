"""The commands that train, score and convert models."""
