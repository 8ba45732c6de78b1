"""The routes, described for tools that make clients."""

from importlib.metadata import version
from typing import Any

Json = dict[str, Any]

ERRORS = {
    "400": "The body is not JSON.",
    "401": "The bearer token is missing or wrong.",
    "403": "The request comes from a web page, or would change a read-only server.",
    "408": "The request broke off.",
    "409": "Another event has had this id.",
    "413": "The body is too large, or has too many events.",
    "415": "The content type is not application/json.",
    "422": "An event cannot be used.",
    "503": "The server is overloaded, or its disk is full. Try again.",
}


def _field(text: str, *kinds: str) -> Json:
    return {"type": [*kinds, "null"], "description": text}


SCHEMAS = {
    "Event": {"type": "object", "minProperties": 1, "description": "A value for each column."},
    "Row": {
        "type": "object",
        "required": ["event", "y", "prediction"],
        "properties": {
            "event": _field(
                "Its number in the run, or in the request if it is not kept.", "integer"
            ),
            "y": _field("The target.", "number", "string"),
            "prediction": _field("Made before the target was learned.", "number", "string"),
            "score": _field("The perceptron's z.", "number"),
            "confidence": _field("The predicted label's probability.", "number"),
            "probability": _field("Class 1's probability.", "number"),
            "probabilities": {"type": "object", "additionalProperties": {"type": "number"}},
            "lower": _field("With --interval.", "number"),
            "upper": _field("With --interval.", "number"),
            "id": _field("With --id.", "string"),
            "key": _field("With --by.", "string"),
            "ignored": {
                "enum": ["repeated", "unmatched"],
                "description": "Why it was not learned.",
            },
        },
    },
    "Refusal": {
        "type": "object",
        "required": ["error"],
        "properties": {"error": {"type": "string"}},
    },
}


def document(has_token: bool) -> Json:
    anything = _as_json({"type": "object"})
    text = {"text/plain": {"schema": {"type": "string"}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "streamlearn", "version": version("streamlearn")},
        "security": [{"token": []}] if has_token else [],
        "paths": {
            "/predict": _post("predict", "Predict. With --join-labels, keep events for labels."),
            "/learn": _post("learn", "Score events against their targets, and learn them."),
            "/forecast": _forecast(),
            "/report": _get("report", "The counts and metrics so far.", anything),
            "/metrics": _get("metrics", "The same and the server's own, for Prometheus.", text),
            "/health": _get("health", "Whether the server is ready.", anything, security=[]),
            "/openapi.json": _get("describe", "This document.", anything),
        },
        "components": {
            "schemas": SCHEMAS,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _get(name: str, summary: str, content: Json, **more: Any) -> Json:
    responses = {"200": {"description": summary, "content": content}}
    return {"get": {"operationId": name, "summary": summary, "responses": responses, **more}}


def _post(name: str, summary: str) -> Json:
    rows = {
        "description": "A row for each event, in the same shape.",
        "content": _one_or_many("Row"),
    }
    errors = {
        status: {"description": text, "content": _as_json(_schema("Refusal"))}
        for status, text in ERRORS.items()
    }
    return {
        "post": {
            "operationId": name,
            "summary": summary,
            "requestBody": {"required": True, "content": _one_or_many("Event")},
            "responses": {"200": rows} | errors,
        }
    }


def _forecast() -> Json:
    future = {"type": "array", "items": _schema("Event"), "description": "The --known columns."}
    fields = {"key": _field("With --by, the one series to forecast.", "string"), "future": future}
    step: Json = {name: {"type": "number"} for name in ("prediction", "lower", "upper")}
    step |= {"time": {"type": ["string", "integer"]}, "key": {"type": "string"}}
    rows = {"type": "array", "items": {"type": "object", "properties": step}}
    route = _post("forecast", "Forecast the coming steps, with a model that has a --horizon.")
    route["post"]["requestBody"] = {"content": _as_json({"type": "object", "properties": fields})}
    route["post"]["responses"]["200"] = {"description": "The steps.", "content": _as_json(rows)}
    return route


def _one_or_many(name: str) -> Json:
    return _as_json({"oneOf": [_schema(name), {"type": "array", "items": _schema(name)}]})


def _schema(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _as_json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}
