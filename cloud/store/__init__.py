"""The store. Segment files are the record; the SQLite index and the videos follow from them."""

from cloud.store.reader import Recording, StoreReader
from cloud.store.writer import StoreWriter

__all__ = ["Recording", "StoreReader", "StoreWriter"]
