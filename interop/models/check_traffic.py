"""Check what Enact sent to the mock providers, and what they streamed back, against the vendors' SDKs.

Usage: check_traffic.py FILE

Each line of the file has an `api`, a `kind` (`request` or `event`) and a `value`. A field that the
SDK does not know is an error, unless it is listed here as an extension.
"""

import json
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jsonschema
from anthropic.types import RawMessageStreamEvent
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from google.genai import types as gemini
from openai.types.chat import ChatCompletionChunk
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses import ResponseStreamEvent
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import BaseModel, ConfigDict, TypeAdapter
from pydantic.alias_generators import to_camel

Check = Callable[[Any], object]

# Compatible servers add these fields to Chat Completions. Enact sends one back only to a server
# that sent it.
CHAT_EXTENSIONS = {"reasoning_content", "reasoning", "reasoning_details", "extra_content"}
MISTRALS_CHUNK = "thinking"


class GeminiRequest(BaseModel):
    """The body of `streamGenerateContent`. The SDK has a type for each field, but none for the whole."""

    model_config = ConfigDict(alias_generator=to_camel, extra="forbid")

    contents: list[gemini.Content]
    system_instruction: gemini.Content
    tools: list[gemini.Tool] = []
    generation_config: gemini.GenerationConfig | None = None


def close(schema: Any) -> None:
    """Make every object in a JSON Schema reject the fields that it does not list."""
    if isinstance(schema, dict):
        if schema.get("type") == "object" and "properties" in schema:
            schema["additionalProperties"] = False
        for value in schema.values():
            close(value)
    elif isinstance(schema, list):
        for value in schema:
            close(value)


def request_check(params: Any) -> Check:
    # pydantic checks an `Iterable` field only when something iterates over it, so use the schema.
    schema = TypeAdapter(params).json_schema()
    close(schema)
    return jsonschema.Draft202012Validator(schema).validate


def event_check(event: Any) -> Check:
    adapter = TypeAdapter(event)
    return lambda value: adapter.validate_json(json.dumps(value), strict=True, extra="forbid")


def without_extensions(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: without_extensions(item) for name, item in value.items() if name not in CHAT_EXTENSIONS}
    if isinstance(value, list):
        kept = [item for item in value if not (isinstance(item, dict) and item.get("type") == MISTRALS_CHUNK)]
        return [without_extensions(item) for item in kept]
    return value


CHECKS: dict[tuple[str, str], Check] = {
    ("ChatCompletions", "request"): request_check(CompletionCreateParamsStreaming),
    ("ChatCompletions", "event"): event_check(ChatCompletionChunk),
    ("Responses", "request"): request_check(ResponseCreateParamsStreaming),
    ("Responses", "event"): event_check(ResponseStreamEvent),
    ("Anthropic", "request"): request_check(MessageCreateParamsStreaming),
    ("Anthropic", "event"): event_check(RawMessageStreamEvent),
    ("Gemini", "request"): lambda value: GeminiRequest.model_validate_json(json.dumps(value)),
    ("Gemini", "event"): lambda value: gemini.GenerateContentResponse.model_validate_json(json.dumps(value)),
}


def accepts(check: Check, value: Any) -> bool:
    try:
        check(value)
    except (ValueError, jsonschema.ValidationError):
        return False
    return True


def main() -> None:
    counts: Counter[tuple[str, str]] = Counter()

    for line in sorted(set(Path(sys.argv[1]).read_text(encoding="utf-8").splitlines())):
        record = json.loads(line)
        key = (record["api"], record["kind"])
        value = without_extensions(record["value"]) if record["api"] == "ChatCompletions" else record["value"]
        CHECKS[key](value)

        if key not in counts and accepts(CHECKS[key], {**value, "unknown": 1}):
            sys.exit(f"The check of {key} accepts a field that does not exist.")
        counts[key] += 1

    if missing := CHECKS.keys() - counts.keys():
        sys.exit(f"The tests recorded nothing for {sorted(missing)}.")
    for (api, kind), count in sorted(counts.items()):
        print(f"{api}: {count} distinct {kind}s match the SDK's types")


if __name__ == "__main__":
    main()
