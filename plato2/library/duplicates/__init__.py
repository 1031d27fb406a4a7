"""Near-duplicates, and variants of one template."""
