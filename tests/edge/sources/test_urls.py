from urllib.parse import quote, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.sources.urls import parse_url
from protocol.errors import SparsecamError

PASSWORDS = st.text("ab1@:%/?#+ &=é[]", min_size=1)


def passwords_tried(url):
    return [unquote(urlsplit(spelling).password) for spelling in url.spellings()]


@given(PASSWORDS)
def test_an_encoded_password_is_tried_first(password):
    url = parse_url("rtsp", f"admin:{quote(password, safe='')}@cam:554/live?key=1")
    assert passwords_tried(url)[0] == password
    assert (url.name, url.path) == ("rtsp://cam:554", "/live?key=1")
    assert repr(url) == "CameraUrl(scheme='rtsp', host='cam:554')"


@given(PASSWORDS)
def test_a_raw_password_is_tried_or_refused_and_never_taken_for_the_host(password):
    try:
        url = parse_url("rtsp", f"admin:{password}@cam/live")
    except SparsecamError as error:
        assert "%40" in str(error)
        assert {"/", "?"} & set(password)
    else:
        assert url.name == "rtsp://cam"
        assert password in passwords_tried(url)


@pytest.mark.parametrize(
    ("scheme", "typed", "sent"),
    [
        ("rtsp", "[::1]:554/a b", "rtsp://[::1]:554/a%20b"),
        ("rtsp+udp", "cam", "rtsp://cam"),
        ("rtsp", "me@home:pa#s/s@cam/1", "rtsp://me%40home:pa%23s%2Fs@cam/1"),
        ("http", "cam/v?user=me@home&x=%41", "http://cam/v?user=me@home&x=%41"),
        ("http", "cam/é\rHeader: 1", "http://cam/%C3%A9%0DHeader:%201"),
    ],
)
def test_what_ffmpeg_is_given(scheme, typed, sent):
    assert parse_url(scheme, typed).spellings() == [sent]
