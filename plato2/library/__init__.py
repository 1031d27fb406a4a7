"""The stored collection: indexing and search."""

from plato2.library.entry import Entry, Filter, Hit, UnknownEntry
from plato2.library.indexing import Summary
from plato2.library.library import Library
from plato2.library.vision_model import VisionModel

__all__ = ["Entry", "Filter", "Hit", "Library", "Summary", "UnknownEntry", "VisionModel"]
