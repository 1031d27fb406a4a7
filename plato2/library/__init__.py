"""The stored collection: indexing and search."""

from plato2.library.editing import Edit
from plato2.library.entry import Entry, Filter, Hit, UnknownEntry
from plato2.library.indexing.adding import Added, Outcome, Upload
from plato2.library.indexing.run import IndexJob, Summary
from plato2.library.indexing.vision_model import VisionModel
from plato2.library.library import Library
from plato2.library.originals import Original

__all__ = [
    "Added",
    "Edit",
    "Entry",
    "Filter",
    "Hit",
    "IndexJob",
    "Library",
    "Original",
    "Outcome",
    "Summary",
    "UnknownEntry",
    "Upload",
    "VisionModel",
]
