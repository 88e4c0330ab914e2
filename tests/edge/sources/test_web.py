"""HTTP URLs that are not plain MJPEG cameras."""

import shutil
import ssl
import subprocess

import pytest

from edge.sources import open_source
from protocol.errors import SparsecamError
from tests.cameras import LOGIN, PASSWORD, FileServer
from tests.clips import moving_pictures, read_frames, same_planes, write_clip
from tests.processes import wait_until

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::DeprecationWarning")

PICTURES = moving_pictures(30, 160, 120)  # more than FFmpeg keeps in its buffer


def assert_whole(frames):
    assert [frame.time_us for frame in frames] == list(range(0, 3_000_000, 100_000))
    assert all(map(same_planes, (frame.picture for frame in frames), PICTURES))


@pytest.mark.parametrize(
    ("name", "habits"),
    [
        ("clip.mp4", {}),
        ("clip.ts", {}),
        ("clip.mp4?signed=1", {"ranges": False}),
        ("clip.mkv", {"ranges": False, "length": False}),
    ],
)
def test_a_file_is_read_whole_and_ends(tmp_path, name, habits):
    write_clip(tmp_path / name.partition("?")[0], PICTURES, gop_size=1)
    with (
        FileServer(tmp_path, login=LOGIN, **habits).start() as server,
        open_source(f"http://admin:{PASSWORD}@{server.host}/{name}") as source,
    ):
        assert_whole(list(source))
    assert (source.live, source.damage) == (False, None)


def test_a_file_whose_server_was_down_at_first_is_read_whole_too(tmp_path):
    write_clip(tmp_path / "clip.mp4", PICTURES).rename(tmp_path / "download")
    with FileServer(tmp_path) as server, open_source(f"http://{server.host}/download") as source:
        server.start()
        assert_whole(list(source))


@pytest.mark.parametrize(
    ("name", "cause"), [("gone.mp4", "404"), ("page.mp4", "something other than video")]
)
def test_a_url_that_names_a_file_is_not_waited_for(tmp_path, name, cause):
    (tmp_path / "page.mp4").write_text("<html>Please log in</html>")
    with FileServer(tmp_path).start() as server, pytest.raises(SparsecamError, match=cause):
        open_source(f"http://{server.host}/{name}")


def test_a_playlist_is_not_followed(tmp_path):
    write_clip(tmp_path / "part.ts", PICTURES[:2])
    (tmp_path / "list.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\npart.ts\n")
    with (
        FileServer(tmp_path).start() as server,
        open_source(f"http://{server.host}/list.m3u8") as source,
    ):
        wait_until(lambda: source.problem)
    assert "playlist" in source.problem
    assert set(server.requests) == {"/list.m3u8"}


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl, to make a certificate")
def test_https_needs_a_trusted_certificate(tmp_path, monkeypatch):
    write_clip(tmp_path / "clip.mp4", PICTURES)
    command = (
        "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=camera "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    with FileServer(tmp_path, tls=tls).start() as server:
        url = f"https://{server.host}/clip.mp4"
        with pytest.raises(SparsecamError, match="certificate"):
            open_source(url)
        assert not server.requests
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
        assert_whole(read_frames(url))
