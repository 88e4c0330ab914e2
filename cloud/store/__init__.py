"""The store. Segment files are the record; the SQLite index and the videos follow from them."""

from cloud.store.gaps import Gap, Reason
from cloud.store.reader import CameraState, Recording, StoreReader
from cloud.store.retention import Retention
from cloud.store.search import Query
from cloud.store.writer import StoreWriter

__all__ = [
    "CameraState",
    "Gap",
    "Query",
    "Reason",
    "Recording",
    "Retention",
    "StoreReader",
    "StoreWriter",
]
