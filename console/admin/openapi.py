"""The admin API's OpenAPI description, made from the operations themselves."""

import inspect
from functools import cache
from importlib.metadata import version
from typing import Any

import msgspec

from console.admin.operation import OPERATIONS, Backend, Operation, Params, operation

Schema = dict[str, Any]

_PLACE = "#/components/schemas/{name}"
_FAILURES = {
    "400": "Refused. `error` gives the cause.",
    "401": "The token is missing, wrong or revoked.",
    "403": "This needs admin rights.",
    "503": "The database can't be used just now. Try again.",
}


def _name(each: Operation) -> str:
    return each.method.lower() + "".join(filter(str.isalnum, each.path.title()))


def _answer(each: Operation) -> Any:
    return msgspec.defstruct(f"{_name(each)}Answer", [(each.key, each.answer)]) if each.key else each.answer


def _content(schema: Schema) -> Schema:
    return {"content": {"application/json": {"schema": schema}}}


def _parameters(params: Schema) -> Schema:
    """Less the tag that some bear for the bus, which a caller need not send."""
    fields = {
        name: field
        for name, field in params["properties"].items()
        if (name, field) != ("type", {"enum": [params["title"]]})
    }
    required = [name for name in params.get("required", ()) if name in fields]
    return params | {"properties": fields, "required": required}


def _described(each: Operation, name: str, params: Schema, answer: Schema) -> Schema:
    summary, _, details = (inspect.getdoc(each.run) or "").partition("\n\n")
    failures = (status for status in _FAILURES if status != "403" or each.for_admins)
    rights = "Needs admin rights." if each.for_admins else "Any token will do."
    described: Schema = {
        "operationId": _name(each),
        "summary": summary,
        "description": f"{details} {rights}".strip(),
        "responses": {"200": {"description": "Done.", **_content(answer)}}
        | {status: {"$ref": f"#/components/responses/{status}"} for status in failures},
    }
    if each.method == "POST":
        body = _content({"$ref": _PLACE.format(name=name)})
        return described | {"requestBody": {"required": bool(params["required"]), **body}}
    query = [
        {"name": key, "in": "query", "required": key in params["required"], "schema": field}
        for key, field in params["properties"].items()
    ]
    return described | {"parameters": query}


def _as_csv(report: Schema) -> Schema:
    file = {"description": "Done.", "content": {"text/csv": {"schema": {"type": "string"}}}}
    return report | {
        "operationId": "getReportCsv",
        "summary": "A report of any length as a CSV file, which is sent while it is made.",
        "description": "Any token will do.",
        "responses": report["responses"] | {"200": file},
    }


@cache
def _description() -> Schema:
    types = [*(each.params for each in OPERATIONS), *map(_answer, OPERATIONS)]
    references, schemas = msgspec.json.schema_components(types, ref_template=_PLACE)
    names = [reference["$ref"].rpartition("/")[2] for reference in references[: len(OPERATIONS)]]
    schemas |= {name: _parameters(schemas[name]) for name in names}
    paths: dict[str, Schema] = {}
    for each, name, answer in zip(OPERATIONS, names, references[len(OPERATIONS) :], strict=True):
        described = _described(each, name, schemas[name], answer)
        paths.setdefault(f"/api/{each.path}", {})[each.method.lower()] = described
    paths["/api/report.csv"] = {"get": _as_csv(paths["/api/report"]["get"])}
    error = {"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Smart Targeting's admin API", "version": version("smarttarget")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "responses": {
                status: {"description": text, **_content(error)} for status, text in _FAILURES.items()
            },
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


@operation("GET", "openapi.json")
async def openapi(backend: Backend, params: Params) -> Schema:
    """This description."""
    return _description()
