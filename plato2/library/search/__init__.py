"""Scoring entries against a text or an image."""
