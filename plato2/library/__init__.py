"""The stored collection: indexing and search."""

from plato2.library.entry import Entry, Filter, Hit, UnknownEntry
from plato2.library.indexing.run import Summary
from plato2.library.indexing.vision_model import VisionModel
from plato2.library.library import Library

__all__ = ["Entry", "Filter", "Hit", "Library", "Summary", "UnknownEntry", "VisionModel"]
