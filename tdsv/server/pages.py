"""What a browser is sent: the page to try the server, and the OpenAPI schema as a page."""

from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request, Response

from tdsv.server.gate import DOCS

router = APIRouter(include_in_schema=False)

_FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/microphone.js": ("microphone.js", "text/javascript"),
}
_CONTENT = {path: (Path(__file__).parent / "page" / name).read_bytes() for path, (name, _) in _FILES.items()}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {"Content-Security-Policy": _POLICY, "Referrer-Policy": "no-referrer"}
PATHS = tuple(_FILES)


async def page(request: Request) -> Response:
    path = request.scope["path"]
    return Response(_CONTENT[path], headers=_HEADERS, media_type=_FILES[path][1])


for each in PATHS:
    router.add_api_route(each, page)


@router.get(DOCS)
async def docs(request: Request) -> Response:
    return Response("\n".join(_reference(request.app.openapi())), headers=_HEADERS, media_type="text/html")


def _reference(schema: dict[str, Any]) -> Iterator[str]:
    yield '<!doctype html><html lang="en"><title>tdsv routes</title><link rel="icon" href="data:,">'
    yield '<link rel="stylesheet" href="page.css"><main><h1>tdsv routes</h1>'
    yield f"<p>{escape(schema['info']['description'])}</p>"
    models = schema["components"]["schemas"]
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            yield f"<h2><code>{method.upper()} {escape(path)}</code></h2><p>{escape(operation['description'])}</p><ul>"
            for parameter in operation.get("parameters", []):
                if parameter["in"] == "query":
                    yield _item("Query", parameter["name"], parameter["schema"])
            yield from _fields("Body", operation.get("requestBody", {}), models)
            status = min(operation["responses"])
            yield from _fields(f"Response {status}", operation["responses"][status], models)
            yield "</ul>"


def _fields(place: str, message: dict[str, Any], models: dict[str, Any]) -> Iterator[str]:
    for media_type, content in message.get("content", {}).items():
        schema = content["schema"].get("anyOf", [content["schema"]])[0]
        model = models.get(schema.get("items", schema).get("$ref", "").rpartition("/")[2])
        if model is None:
            yield _item(place, media_type, schema)
        else:
            yield from (_item(place, name, field) for name, field in model["properties"].items())


def _item(place: str, name: str, schema: dict[str, Any]) -> str:
    return f"<li>{place}: <code>{escape(name)}</code> {escape(schema.get('description', ''))}</li>"
