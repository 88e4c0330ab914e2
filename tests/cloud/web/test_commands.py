"""`cloud --http` and `view`, as processes."""

import re
import resource
import signal
import socket
from contextlib import contextmanager

import pytest

from tests.clips import moving_pictures, write_clip
from tests.cloud.web.sites import TOKEN, client_of, walk
from tests.faults.camera import Camera
from tests.faults.rig import audit, short_and_full
from tests.processes import wait_until
from tests.streams import store_messages

ANY_PORT = ("--http", "127.0.0.1:0")


def api_of(process):
    return client_of(re.search(r"http://\S+", process.wait_for("the viewer is at").log)[0])


@contextmanager
def never_reading(api, path, times):
    with socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        stalled.connect((api.base_url.host, api.base_url.port))
        stalled.sendall(f"GET {path} HTTP/1.1\r\nhost: localhost\r\n\r\n".encode() * times)
        yield


@short_and_full("shots", 5, 240)
@pytest.mark.parametrize("decoder", ["linear", "none"])
def test_viewers_that_stop_reading_cost_the_others_nothing(rig, decoder, shots):
    cloud = rig.cloud(*ANY_PORT, decoder=decoder)
    edge = rig.edge(Camera(), "--backend", "onnxruntime", "--detect-every", 30)
    with (
        api_of(cloud) as api,
        never_reading(api, "/api/events", 1),
        never_reading(api, "/api/live?camera=gate", 500),
        never_reading(api, "/static-offline-docs/swagger-ui-bundle.js", 100),
    ):
        seen, after = [], 0
        while len(seen) < shots:
            assert cloud.is_alive() and edge.is_alive()
            answer = api.get("/api/live", params={"camera": "gate", "after": after}).json()
            if not seen:
                megabytes = cloud.usage()[0]
            seen, after = seen + [shot["frame"] for shot in answer["shots"]], answer["after"]
        assert seen == sorted(set(seen))
        assert cloud.usage()[0] < megabytes + 50
        wait_until(lambda: api.get("/api/cameras").json()[0]["detector_backend"] == "onnxruntime")
        for path in "/api/cameras", "/api/timeline?camera=gate", "/api/status", "/metrics":
            assert "hunter2" not in api.get(path).raise_for_status().text
        edge.finish(signal.SIGTERM)
        assert cloud.finish(signal.SIGTERM) == 0


def test_the_viewer_answers_on_a_full_disk_and_says_why_nothing_is_stored(rig):
    store_messages(rig.store, walk("yard"))
    cloud = rig.cloud(*ANY_PORT)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(cloud.pid, resource.RLIMIT_FSIZE, (1000, limits[1]))
    edge = rig.edge(write_clip(rig.folder / "clip.mp4", moving_pictures(9)), "--fast")
    with api_of(cloud) as api:
        wait_until(lambda: api.get("/healthz").json() == {"status": "not storing"})
        assert api.get("/api/status").json()["storing_trouble"]
        thumbnail = api.get("/api/detections").json()["detections"][0]["thumbnail"]
        for path in "/", "/metrics", "/api/cameras", "/api/timeline?camera=yard", thumbnail:
            assert api.get(path).status_code == 200, path
        resource.prlimit(cloud.pid, resource.RLIMIT_FSIZE, limits)
        assert edge.finish() == 0
        assert api.get("/healthz").json() == {"status": "ok"}
    assert audit(rig.store) == [(9, {})]


def test_view_names_its_back_end_and_keeps_the_token_out_of_its_log(rig):
    options = ("view", "--store", rig.store, *ANY_PORT, "--backend", "onnxruntime")
    assert rig.start(*options).wait_for("there is no store").finish() == 1
    store_messages(rig.store, walk())
    (file := rig.folder / "token").touch(0o600)
    file.write_text(TOKEN)
    view = rig.start(*options, "--token-file", file)
    with api_of(view) as api:
        assert api.get("/api/status").status_code == 401
        status = api.get("/api/status", headers={"authorization": f"Bearer {TOKEN}"}).json()
    assert (status["decoder"], status["backend"]) == ("csvideonet", "onnxruntime")
    assert view.finish(signal.SIGINT) == 0
    assert TOKEN not in view.log
