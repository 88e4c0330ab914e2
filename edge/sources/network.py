"""Opens URLs through FFmpeg, whose errors and log never leave this file: they hold the password."""

from __future__ import annotations

import ssl
import warnings
from collections.abc import Generator
from threading import Event

import av
import av.logging
from av.container import InputContainer

from edge.sources.feed import Denied, Shot, Unavailable
from edge.sources.streams import QUICK_START, stream_shots
from edge.sources.tracks import ANY_TAGS
from edge.sources.urls import CameraUrl

# These would lead FFmpeg on to other addresses.
_PLAYLISTS = {"concat", "dash", "hls", "imf", "rtp", "rtsp", "sap", "sdp"}
_HTTP = {"format_whitelist": ",".join(sorted(av.formats_available - _PLAYLISTS))}
_RTSP = {"allowed_media_types": "video", "rtsp_transport": "tcp"}
SCHEME_OPTIONS = {
    "rtsp": _RTSP,
    "rtsps": _RTSP,
    "rtsp+udp": {**_RTSP, "rtsp_transport": "udp"},
    "http": _HTTP,
    "https": _HTTP,
}


class NetworkCamera:
    def __init__(self, url: CameraUrl, gray: bool, timeout_s: float) -> None:
        self.url, self.gray, self.timeout_s = url, gray, timeout_s
        self._spellings = url.spellings()

    def shots(self, stop: Event) -> Generator[Shot, None, None]:
        with self.connect(QUICK_START) as container:
            self.check(container)
            yield from stream_shots(container, self.url.name, self.gray, self.timeout_s, stop)

    def check(self, container: InputContainer) -> None:
        """Sees each new connection before it is read."""

    def connect(self, options: dict[str, str], demuxer: str | None = None) -> InputContainer:
        av.logging.set_level(None)
        # PyAV 19 warns of TLS options that go unused, but plain HTTP may be redirected to TLS.
        warnings.filterwarnings("ignore", "The demuxer did not use these options", module=__name__)
        options = {**SCHEME_OPTIONS[self.url.scheme], **options, "tls_verify": "1"}
        if authorities := ssl.get_default_verify_paths().cafile:
            options["ca_file"] = authorities
        for spelling in self._spellings:
            try:
                container = av.open(
                    spelling,
                    "r",
                    demuxer,
                    container_options=options,
                    timeout=self.timeout_s,
                    **ANY_TAGS,
                )
            except av.FFmpegError as error:
                failure = self._explained(error)
            else:
                self._spellings = [spelling]
                return container
            if not isinstance(failure, Denied):
                break
        raise failure

    def _explained(self, error: av.FFmpegError) -> Unavailable:
        name = self.url.name
        if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
            if self.url.login:
                return Denied(f"{name} refused the user name or password ({error.strerror})")
            return Denied(
                f"{name} refused access ({error.strerror}): check the URL's token, or put "
                "USER:PASSWORD@ before the host"
            )
        if isinstance(error, av.HTTPNotFoundError):
            return Unavailable(f"{name} has nothing at that path (404 Not Found)")
        if isinstance(error, ValueError):
            return Unavailable(
                f"{name} answers with something other than video, such as a page or a playlist"
            )
        if isinstance(error, av.ExitError):
            return Unavailable(f"{name} did not answer in {self.timeout_s:g} s")
        hint = "; is its certificate trusted?" if self.url.scheme.endswith("s") else ""
        return Unavailable(f"cannot connect to {name} ({error.strerror}{hint})")
