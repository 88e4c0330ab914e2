import threading
from itertools import count, islice

import pytest

from protocol.stages import in_background


def test_items_arrive_in_order_from_another_thread():
    with in_background((n, threading.get_ident()) for n in range(50)) as items:
        numbers, threads = zip(*items, strict=True)
    assert numbers == tuple(range(50))
    assert threading.get_ident() not in threads


def test_an_error_reaches_the_reader_after_the_items_before_it():
    seen = []
    with pytest.raises(ZeroDivisionError), in_background(6 // n for n in (2, 1, 0)) as items:
        seen.extend(items)
    assert seen == [3, 6]


def test_leaving_early_closes_the_stage_on_its_own_thread_having_read_little_ahead():
    notes = {}

    def endless():
        notes["opened"] = threading.get_ident()
        try:
            for notes["made"] in count():
                yield
        finally:
            notes["closed"] = threading.get_ident()

    with in_background(endless(), depth=2) as items:
        list(islice(items, 5))
    assert notes["closed"] == notes["opened"]
    assert notes["made"] <= 5 + 2 + 1
