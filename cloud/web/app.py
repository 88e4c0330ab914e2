"""The routes, the pages and what errors become."""

from __future__ import annotations

import sqlite3
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from cloud.web.guard import Access, Guard
from cloud.web.routes import cameras, detections, media, monitoring, recordings, timeline
from cloud.web.site import Site
from protocol.errors import SparsecamError
from trt_engines.errors import EngineError

STATIC = Path(__file__).parent / "static"


def make_app(site: Site, access: Access) -> FastAPI:
    app = FastAPIOffline(
        title="sparsecam",
        version="1",
        description="A `time` is in seconds since 1970; an `offset`, since its recording began.",
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        # It only tells the docs of the token, which the guard checks.
        dependencies=[Depends(HTTPBearer(auto_error=False))] if access.token else [],
    )
    app.state.site = site
    app.add_middleware(Guard, access=access)
    for subject in (cameras, detections, timeline, recordings, media, monitoring):
        app.include_router(subject.router)
    for kind in (SparsecamError, EngineError, OSError, sqlite3.Error):
        app.add_exception_handler(kind, _unavailable)
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(STATIC / "index.html")

    @app.post("/api/session", status_code=204, tags=["access"])
    async def sign_in(request: Request, response: Response) -> None:
        """Trades the token for a cookie, so that a browser needs it only once."""
        if access.token:
            access.remember(request, response)

    return app


async def _unavailable(_: Request, error: Exception) -> Response:
    """A locked index, a full disk or too much work: all may pass."""
    return JSONResponse({"detail": str(error)}, 503, {"retry-after": "2"})
