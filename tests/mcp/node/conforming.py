"""A server with what the conformance suite's scenarios ask for."""

import base64
import json

import anyio
from mcp import types
from mcp.server import Server

BYTES = base64.b64encode(b"The suite decodes no picture and no sound.").decode()
IMAGE = {"type": "image", "data": BYTES, "mimeType": "image/png"}


def text(words):
    return {"type": "text", "text": words}


def embedded(uri):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "Hi."}}


def form(**properties):
    return {"type": "object", "properties": properties}


def titled(*values):
    return [{"const": value, "title": value.title()} for value in values]


STRING = {"type": "string"}
OPTIONS = STRING | {"enum": ["option1", "option2", "option3"]}
CONTENT = {
    "test_simple_text": [text("Some text.")],
    "test_image_content": [IMAGE],
    "test_audio_content": [{"type": "audio", "data": BYTES, "mimeType": "audio/wav"}],
    "test_embedded_resource": [embedded("test://embedded-resource")],
    "test_multiple_content_types": [text("Three kinds."), IMAGE, embedded("test://mixed")],
}
FORMS = {
    "test_elicitation": form(username=STRING, email=STRING) | {"required": ["username", "email"]},
    "test_elicitation_sep1034_defaults": form(
        name=STRING | {"default": "John Doe"},
        age={"type": "integer", "default": 30},
        score={"type": "number", "default": 95.5},
        status=STRING | {"enum": ["active", "inactive", "pending"], "default": "active"},
        verified={"type": "boolean", "default": True},
    ),
    "test_elicitation_sep1330_enums": form(
        untitledSingle=OPTIONS,
        titledSingle=STRING | {"oneOf": titled("value1", "value2", "value3")},
        legacyEnum=STRING | {"enum": ["opt1", "opt2", "opt3"], "enumNames": ["1", "2", "3"]},
        untitledMulti={"type": "array", "items": OPTIONS},
        titledMulti={"type": "array", "items": {"anyOf": titled("value1", "value2", "value3")}},
    ),
}
OTHERS = "test_tool_with_logging", "test_tool_with_progress", "test_error_handling"
TOOLS = dict.fromkeys([*CONTENT, *FORMS, *OTHERS, "test_reconnection"], form()) | {
    "test_sampling": form(prompt=STRING),
    "test_elicitation": form(message=STRING),
    "json_schema_2020_12_tool": form(name=STRING, address={"$ref": "#/$defs/address"})
    | {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"address": form(street=STRING, city=STRING)},
        "additionalProperties": False,
    },
}
PROMPTS = {
    "test_simple_prompt": lambda: [text("A prompt.")],
    "test_prompt_with_arguments": lambda arg1, arg2: [text(f"arg1='{arg1}', arg2='{arg2}'")],
    "test_prompt_with_embedded_resource": lambda **given: [embedded(given["resourceUri"])],
    "test_prompt_with_image": lambda: [IMAGE, text("What is this?")],
}


async def list_tools(ctx, params):
    tools = [{"name": n, "description": n, "inputSchema": schema} for n, schema in TOOLS.items()]
    return types.ListToolsResult(tools=tools)


async def call_tool(ctx, params):
    name, session, related = params.name, ctx.session, {"related_request_id": ctx.request_id}
    content = CONTENT.get(name, [text("Done.")])
    if name in FORMS:
        reply = await session.elicit_form("Fill this in.", FORMS[name], **related)
        content = [text(f"Elicitation completed: action={reply.action}, content={reply.content}")]
    elif name == "test_sampling":
        message = types.SamplingMessage(role="user", content=text(params.arguments["prompt"]))
        reply = await session.create_message([message], max_tokens=100, **related)
        content = [text(f"LLM response: {reply.content.text}")]
    elif name == "test_tool_with_logging":
        for step in ("execution started", "processing data", "execution completed"):
            await session.send_log_message("info", f"Tool {step}", **related)
            await anyio.sleep(0.05)
    elif name == "test_tool_with_progress":
        for done in (0, 50, 100):
            await session.report_progress(done, 100)
            await anyio.sleep(0.05)
    return types.CallToolResult(content=content, is_error=name == "test_error_handling")


async def list_resources(ctx, params):
    names = "static-text", "static-binary", "watched-resource"
    resources = [{"uri": f"test://{name}", "name": name, "description": name} for name in names]
    return types.ListResourcesResult(resources=resources)


async def read_resource(ctx, params):
    if params.uri == "test://static-binary":
        body = {"mimeType": "image/png", "blob": BYTES}
    else:
        body = {"mimeType": "application/json", "text": json.dumps(params.uri.split("/"))}
    return types.ReadResourceResult(contents=[{"uri": params.uri, **body}])


async def list_prompts(ctx, params):
    return types.ListPromptsResult(prompts=[{"name": n, "description": n} for n in PROMPTS])


async def get_prompt(ctx, params):
    blocks = PROMPTS[params.name](**params.arguments or {})
    return types.GetPromptResult(messages=[{"role": "user", "content": b} for b in blocks])


async def complete(ctx, params):
    return types.CompleteResult(completion={"values": []})


async def accept(ctx, params):
    return types.EmptyResult()


def app():
    return Server(
        "conforming",
        version="1",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_read_resource=read_resource,
        on_subscribe_resource=accept,
        on_unsubscribe_resource=accept,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
        on_completion=complete,
        on_set_logging_level=accept,
    ).streamable_http_app()
