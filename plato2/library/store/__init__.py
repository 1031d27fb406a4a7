"""The library's one SQLite file. All of its SQL is in this folder."""

from plato2.library.store.record import Record, Todo
from plato2.library.store.rows import pages
from plato2.library.store.search_queries import Kind
from plato2.library.store.store import Store

__all__ = ["Kind", "Record", "Store", "Todo", "pages"]
