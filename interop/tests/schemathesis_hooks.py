"""Tells schemathesis the rules of Enact that the board's OpenAPI document does not express."""

import re
import uuid

import schemathesis
from jsonschema import Draft202012Validator
from schemathesis.core.failures import AcceptedNegativeData
from schemathesis.openapi.checks import RejectedPositiveData

# The errors that a request can get although it matches the document.
ERROR_CODES = {
    "enact-precondition-failed",
    # The document does not say which characters an idempotency key may have.
    "key-malformed",
    # `before_call` leaves a key with unusual characters as it is, so such a key can come twice.
    "key-reused",
}
FIELD_MESSAGES = {
    "This cursor is not from this list. Start again from the first page.",
    "There is no such record.",
    "This must not hold a NUL character.",
}


@schemathesis.hook
def before_call(context, case, kwargs):
    """Makes each well-formed idempotency key unique, because a repeated key runs nothing."""
    key = case.headers.get("Idempotency-Key")
    if isinstance(key, str) and re.fullmatch(r"[!-~]{1,255}", key):
        case.headers["Idempotency-Key"] = str(uuid.uuid4())


@schemathesis.hook
def filter_failure(context, failure, case, response):
    """Returns whether a failure is a fault."""
    if isinstance(failure, RejectedPositiveData):
        return not is_expected_error(case, response.json())
    if isinstance(failure, AcceptedNegativeData):
        return not is_valid_after_coercion(case)
    return True


def is_expected_error(case, error):
    """Returns whether a request that matches the document was right to get this error."""
    if "errors" not in error:
        return error["code"] in ERROR_CODES

    fields = {**(case.body if isinstance(case.body, dict) else {}), **case.path_parameters}
    return all(
        set(messages) <= FIELD_MESSAGES or is_blank(fields.get(name)) or is_past_64_bits(fields.get(name))
        for name, messages in error["errors"].items()
    )


def is_blank(value):
    """Enact reads a blank string as a missing field."""
    return isinstance(value, str) and not value.strip()


def is_past_64_bits(value):
    """The document does not say that an id must fit in 64 bits."""
    return bool(re.fullmatch(r"-?\d+", str(value))) and not -(2**63) <= int(value) < 2**63


def is_valid_after_coercion(case):
    """Returns whether the part that schemathesis made invalid is valid once Enact has coerced it."""
    document, operation = case.operation.schema.raw_schema, case.operation.definition.raw
    location = case.meta.phase.data.parameter_location

    if location == "body":
        fields, schema = case.body, operation["requestBody"]["content"]["application/json"]["schema"]
    elif location == "query":
        in_query = {it["name"]: it["schema"] for it in operation["parameters"] if it["in"] == "query"}
        fields, schema = case.query, {"properties": in_query, "additionalProperties": False}
    else:
        return False

    validator = Draft202012Validator(
        {**schema, "components": document["components"]}, format_checker=Draft202012Validator.FORMAT_CHECKER
    )
    errors = validator.iter_errors({} if fields is None else fields)
    return all(is_coerced(error) for error in errors)


def is_coerced(error):
    """Returns whether a validation error is about a field's value that Enact converts."""
    value = error.instance
    is_absent = value is None or (is_blank(value) and error.validator != "minLength")
    is_integer_as_text = isinstance(value, str) and re.fullmatch(r"-?\d+(\.0+)?", value)

    if not error.path:
        return False
    if is_integer_as_text and error.validator in ("type", "anyOf"):
        return Draft202012Validator(error.schema).is_valid(int(value.split(".")[0]))
    return is_absent
