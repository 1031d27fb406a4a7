"""Sticker packs: their archives, and what they say about their images."""
