"""The media type of REST's replies."""

from a2a.utils.constants import A2A_JSON_MEDIA_TYPE
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class PlainJson:
    """The SDK always says application/a2a+json. A client that did not name it may not know it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def relabelled(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if headers.get("content-type", "").startswith(A2A_JSON_MEDIA_TYPE):
                    headers["content-type"] = "application/json"
            await send(message)

        asked = Headers(scope=scope)
        knows = A2A_JSON_MEDIA_TYPE in asked.get("accept", "") + asked.get("content-type", "")
        await self._app(scope, receive, send if knows else relabelled)
