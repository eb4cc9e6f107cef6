"""The app has routes for predictions, for a description of the model, and for a page to try it on."""

from importlib import resources
from typing import Any

import anyio
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from nnlab import __version__
from nnlab.config.sections import Data
from nnlab.console import gathering_notices
from nnlab.data.readers.request import ReadRequest
from nnlab.errors import BadExamples, NnlabError, TooLarge
from nnlab.inference.predictor import Predictor
from nnlab.machine import thread_budget
from nnlab.server.bodies import Reader, reader_of
from nnlab.server.details import describe_model, details_of
from nnlab.server.guard import Guard

_SCRIPTS = ("page", "elements", "answers", "forms", "pictures")
_PAGE_FILES = {
    "/": ("nnlab.server", "page/index.html", "text/html"),
    **{f"/{name}.js": ("nnlab.server", f"page/{name}.js", "text/javascript") for name in _SCRIPTS},
    "/page.css": ("nnlab.server", "page/page.css", "text/css"),
    "/report.css": ("nnlab.report", "templates/page.css", "text/css"),
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src blob: data:; frame-ancestors 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
}


class Prediction(BaseModel):
    id: str
    prediction: str | float | list[str] | dict[str, float]
    confidence: float | None = None
    probabilities: dict[str, float] | None = None
    low: float | dict[str, float] | None = None
    high: float | dict[str, float] | None = None
    notes: list[str]
    time: str | None = None
    step: int | None = None
    series: str | None = None


class Answer(BaseModel):
    """A prediction for each input, in order, as `nnlab predict --json` gives it; and its notices."""

    predictions: list[Prediction]
    notes: list[str]
    read: dict[str, str] | None = None
    reasons: list[str] | None = None
    charts: str | None = None


def _add_page(app: FastAPI) -> None:
    def sender(content: bytes, kind: str) -> Any:
        return lambda: Response(content, media_type=kind, headers=_PAGE_HEADERS)

    for path, (package, name, kind) in _PAGE_FILES.items():
        app.get(path, include_in_schema=False)(sender(resources.files(package).joinpath(name).read_bytes(), kind))


def make_app(predictor: Predictor, token: str | None = None, on_loopback: bool = True) -> FastAPI:
    # Swagger's page is left out, since it fetches its code from the internet.
    app = FastAPI(title=f"nnlab: {predictor.file.name}", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(Guard, token=token, on_loopback=on_loopback, open_paths={"/health", *_PAGE_FILES})
    preprocessor, encoder = predictor.preprocessor, predictor.preprocessor.inputs
    # With no folder of images, no cell can stand for a file.
    reading = ReadRequest(Data(source="the request"), encoder, labelled=False)
    # More at once would be no faster, and each may hold a large decoded image.
    limiter = anyio.CapacityLimiter(thread_budget())

    def answer(read: Reader, with_details: bool) -> Response:
        with gathering_notices() as notes:
            examples = preprocessor.transform(read(reading))
            predictions = predictor.predict([examples])
        details = details_of(predictor, predictions, reading) if with_details else {}
        return JSONResponse({"predictions": list(predictions.records()), "notes": notes} | details)

    bodies = {"required": True, "content": encoder.request_bodies()}

    @app.post("/predict", response_model=Answer, openapi_extra={"requestBody": bodies})
    async def predict(request: Request, details: bool = False) -> Response:
        """Predicts for rows, a text or images. With details, the answer also has what the page shows beside it."""
        try:
            return await anyio.to_thread.run_sync(answer, await reader_of(request), details, limiter=limiter)
        except NnlabError as error:
            detail = error.listed if isinstance(error, BadExamples) else str(error)
            return JSONResponse({"detail": detail}, 413 if isinstance(error, TooLarge) else 422)
        except ClientDisconnect:
            return Response(status_code=400)

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/model")
    async def model() -> dict[str, Any]:
        """What the model takes and gives."""
        return describe_model(predictor)

    _add_page(app)
    return app
