from itertools import count
from threading import Event

import pytest

from cloud.web import workshop
from cloud.web.site import Site
from protocol.errors import SparsecamError
from tests.cloud.web.sites import LINEAR
from tests.processes import wait_until
from trt_engines.backend import Backend


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setattr("cloud.web.site.VIDEOS_BYTES", 250)
    site = Site(tmp_path, LINEAR, Backend.auto)
    with site.at_work():
        yield site.videos


def file_of_100_bytes(tools):
    yield 0.5
    (path := tools.new_path()).write_bytes(bytes(100))
    return path


def product(shop, key):
    wait_until(lambda: shop.ask(key, file_of_100_bytes).outcome)
    return shop.ask(key, file_of_100_bytes).outcome


def test_the_least_recently_wanted_product_makes_room(shop):
    first, second, again, _ = (product(shop, key) for key in "abac")
    wait_until(lambda: not second.exists())
    assert (again, first.exists(), shop.kept_bytes) == (first, True, 200)


def test_endless_work_holds_up_no_other_and_ends_when_nobody_waits(shop, monkeypatch):
    closed = Event()

    def endless(_):
        try:
            yield from (0.5 for _ in count() if not closed.wait(0.001))
        finally:
            closed.set()

    wait_until(lambda: shop.ask("endless", endless).progress)
    assert product(shop, "short").exists()
    monkeypatch.setattr(workshop, "DROP_AFTER_S", 0)
    wait_until(closed.is_set)
    assert shop.waiting == 0


def test_a_full_queue_refuses_at_once(tmp_path):
    idle = Site(tmp_path, LINEAR, Backend.auto).videos
    for key in range(workshop.MAX_WAITING):
        idle.ask(key, file_of_100_bytes)
    with pytest.raises(SparsecamError, match="try again"):
        idle.ask("one more", file_of_100_bytes)
