import socket
import subprocess
import sys

import pytest

from cloud.web import listener
from cloud.web.options import TOKEN_VARIABLE, HttpOptions
from cloud.web.tokens import read_token
from protocol.errors import SparsecamError
from sparsecam import DEMO_CLIP
from tests.cloud.web.sites import TOKEN, home, served, walk
from tests.processes import PATIENCE_S, free_address
from tests.streams import store_messages


def test_on_loopback_other_sites_are_refused(tmp_path):
    with served(store_messages(tmp_path, walk())) as api:
        for host in "localhost:1", "LOCALHOST", "[::1]:80", "127.0.0.1":
            assert api.get("/api/cameras", headers={"host": host}).status_code == 200
        for host in "site.example", "localhost.site.example:80", "127.0.0.1@site.example":
            assert api.get("/api/cameras", headers={"host": host}).status_code == 403
        for headers in (
            {"origin": "http://site.example"},
            {"origin": "null"},
            {"sec-fetch-site": "same-site"},
            {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"},
        ):
            assert api.post("/api/session", headers=headers).status_code == 403
        assert api.get("/", headers=headers).status_code == 200  # a link was followed
        assert api.post("/api/session", headers={"origin": api.url}).status_code == 204


def test_every_route_but_health_needs_the_token_or_its_cookie(tmp_path):
    with served(store_messages(tmp_path, walk()), token=TOKEN, on_loopback=False) as api:
        bearer = {"authorization": f"Bearer {TOKEN}", "host": "cloud.example"}
        paths = set(api.get("/openapi.json", headers=bearer).json()["paths"]) - {"/healthz"}
        assert {"/api/cameras", "/api/detections", "/api/events", "/metrics"} < paths
        for path in [*paths, "/docs", "/static/%2e%2e/guard.py", f"/metrics?token={TOKEN}"]:
            assert api.get(path).status_code == 401, path
        for wrong in b"Bearer", b"Bearer \xe9", f"Bearer {TOKEN}x":
            assert api.post("/api/session", headers={"authorization": wrong}).status_code == 401
        assert all(api.get(path).is_success for path in ("/", "/static/app.js", "/healthz"))
        cookie = api.post("/api/session", headers=bearer).headers["set-cookie"]
        assert ("HttpOnly" in cookie, "strict" in cookie, TOKEN in cookie) == (True, True, False)
        assert api.get(f"{home(walk())}/part", headers={"cookie": cookie.split(";")[0]}).is_success


@pytest.mark.parametrize(
    ("address", "cause"),
    [("0.0.0.0:0", "needs a token"), ("[::]:0", "needs a token"), ("8080", "like 127.0.0.1:8080")],
)
def test_a_wrong_address_is_refused_before_any_socket_opens(address, cause, monkeypatch):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    monkeypatch.delattr(socket, "create_server")
    with pytest.raises(SparsecamError, match=cause), listener.listen(HttpOptions(address)):
        pass


def test_only_the_default_port_gives_way_when_it_is_taken(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        monkeypatch.setattr(listener, "DEFAULT_PORT", port := other.getsockname()[1])
        with listener.listen(HttpOptions()) as found:
            assert found.socket.getsockname()[1] != port
        named = HttpOptions(f"127.0.0.1:{port}")
        with pytest.raises(SparsecamError, match="in use"), listener.listen(named):
            pass


def test_a_token_comes_from_a_private_file_or_the_environment(tmp_path, monkeypatch):
    file = tmp_path / "token"
    assert read_token(file) == read_token(file) == file.read_text().strip()
    assert file.stat().st_mode & 0o777 == 0o600
    file.write_text(f"\ufeff{TOKEN}\r\n", encoding="utf-8")
    assert read_token(file) == TOKEN
    file.chmod(0o644)
    with pytest.raises(SparsecamError, match="chmod 600"):
        read_token(file)
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    assert read_token(None) == TOKEN
    monkeypatch.setenv(TOKEN_VARIABLE, "")
    with pytest.raises(SparsecamError, match="16 to 512"):
        read_token(None)


def test_a_running_edge_imports_no_web_stack(tmp_path):
    code = """if True:
        import atexit, signal, sys, launch, edge.uplink
        web = {"fastapi", "starlette", "uvicorn", "prometheus_client"}
        atexit.register(lambda: print(sorted(web & set(sys.modules))))
        signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGTERM))
        start = edge.uplink.Uplink.__init__
        edge.uplink.Uplink.__init__ = lambda *given: signal.alarm(1) or start(*given)
        launch.main()
    """
    options = ["--source", DEMO_CLIP, "--spool", tmp_path, "--connect", free_address()]
    command = [sys.executable, "-c", code, "edge", *options, "--detector", "none", "--limit", "2"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, check=False)
    assert (done.returncode, done.stdout) == (130, "[]\n"), done.stderr
