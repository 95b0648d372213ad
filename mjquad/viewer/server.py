"""MuJoCo Studio's web server, on loopback, guarded, and with every tab following the flight.

Studio has no hook for requests, so its call of `websockets`' `serve` is wrapped. The guard is then part of the one
server, and no other port is open.
"""

import contextlib
import io
import logging
from collections.abc import AsyncIterator, Callable
from http import HTTPStatus
from typing import Any

import mujoco
from mujoco.studio import launch_thread, messages, viewer_protocol, web_viewer
from mujoco.studio.web import web_server
from websockets.asyncio import server
from websockets.http11 import Request, Response

from mjquad.errors import InputError
from mjquad.viewer import guard


class Server(web_viewer.WebViewer):
    """Serves `model` on 127.0.0.1. Port 0 takes the first free one from 8080."""

    def __init__(self, model: mujoco.MjModel, port: int = 0, open_browser: bool = False) -> None:
        if web_server.serve not in (server.serve, _serve):
            raise RuntimeError(f"the web server of MuJoCo {mujoco.__version__} cannot be guarded")
        web_server.serve = _serve
        logging.getLogger("WebServer").setLevel(logging.WARNING)
        # Without private=True, Studio listens on every interface.
        config = viewer_protocol.ViewerConfig(
            title="mjquad", gfx="web", private=True, http_port=port, open_browser=open_browser
        )
        endpoint, _ = launch_thread.make_thread_endpoints()
        try:
            with _no_stdout():
                super().__init__(config, endpoint, model=model)
        except RuntimeError as error:
            if "in use" not in str(error):
                raise
            cause = f"port = {port} is in use or not allowed" if port else "every port from 8080 to 8099 is in use"
            raise InputError(f"{cause}; choose another with port=") from None

    @property
    def address(self) -> str:
        """The page's URL."""
        return f"http://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}/"

    @property
    def tabs(self) -> int:
        """The number of connected browser tabs, with or without the controls."""
        return self._web_server.viewer_count

    def show(self, model: mujoco.MjModel) -> None:
        """Sends a new model to every tab."""
        with _no_stdout():
            self.dispatch(messages.ModelEvent(model=model))


class _Connection(server.ServerConnection):
    """A tab that finds the controls taken joins Studio's queue for them, so it takes over when the other closes."""

    async def __aiter__(self) -> AsyncIterator[str | bytes]:
        if _is_to("/state", self) and any(_is_to("/ui", other) for other in self.server.connections):
            yield "request_control"
        async for message in super().__aiter__():
            yield message


def _is_to(path: str, connection: server.ServerConnection) -> bool:
    return connection.request is not None and connection.request.path.startswith(path)


def _serve(
    *arguments: Any,
    process_request: Callable[[server.ServerConnection, Request], Response | None],
    process_response: Callable[[server.ServerConnection, Request, Response], Response | None],
    **options: Any,
) -> Any:
    """Every HTTP request and WebSocket handshake passes through these two hooks."""

    def on_request(connection: server.ServerConnection, request: Request) -> Response | None:
        if refusal := guard.refusal(request.headers):
            return connection.respond(HTTPStatus.FORBIDDEN, refusal)
        if request.path == "/":  # a tab without the controls would otherwise look at the origin, not at the flight
            redirect = connection.respond(HTTPStatus.TEMPORARY_REDIRECT, "")
            redirect.headers["Location"] = "/?camera=follow"
            return redirect
        return process_request(connection, request)

    def on_response(connection: server.ServerConnection, request: Request, response: Response) -> Response:
        response = process_response(connection, request, response) or response
        guard.protect(response.headers)
        return response

    return server.serve(
        *arguments, process_request=on_request, process_response=on_response, create_connection=_Connection, **options
    )


def _no_stdout() -> contextlib.AbstractContextManager[object]:
    """Studio prints a banner, and a line for each new model."""
    return contextlib.redirect_stdout(io.StringIO())
