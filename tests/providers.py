"""Stand-ins for model APIs on loopback, which reject what the real ones reject.

One made-up model is behind them all. It reads made-up leases, and thinks before each reply.
"""

import json
import os
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count, pairwise

import pytest

from signoff import Model
from support import MET, model_server

FLAGGED = "A made-up passage that no filter lets through."
HALF = "Dear tenant, your lease ends in June, and before then you must"
FACTS = {
    "tenant": r"The tenant is (\w+)\.",
    "rent": r"The rent is \$(\d+)\.",
    "sublet": r"The tenant (may) sublet\.",
    "word": r"The code word is (\w+)\.",
}


class Rejected(Exception):
    """A request that the real API would answer with a 400."""


def require(condition, message):
    if not condition:
        raise Rejected(message)


@dataclass
class Asked:
    """A request, in no API's terms."""

    texts: list[str]
    turns: list
    """The earlier turns with calls, in the API's own form."""
    tools: dict[str, dict]
    schema: dict | None
    limit: int

    @property
    def text(self):
        return "\n".join(self.texts)


@dataclass
class Said:
    id: int
    text: str = ""
    calls: list[tuple[str, dict]] = field(default_factory=list)
    finish: str = "stop"
    input: int = 0
    output: int = 0


def think_it_over(asked):
    """What the made-up model replies: an object, or a list of calls."""
    text, ids = asked.text, re.findall(r'<(?:question|statement) id="(.*)">', asked.text)
    if "<passage of=" in text:
        return {"found": dict.fromkeys(ids)}
    if ids:
        return {"answers": {id: "sublet" in id.lower() or MET for id in ids}}
    if "code word" in text and "<item" not in text and "code checks your report" in text:
        return _look_for_the_word(text)
    if not (item := re.search(r'<item id="([^"]+)"[^>]*>\n(.*?)\n</item>', text, re.DOTALL)):
        return MET
    typed = re.findall(r"^- (.*) \((?:text|money|boolean|date|list)\)", text, re.MULTILINE)
    names = typed or ["rent"]
    result, evidence = dict.fromkeys(names), []
    for name in names:
        pattern = next((one for key, one in FACTS.items() if key in name.lower()), "(?!)")
        if found := re.search(pattern, item[2]):
            result[name] = found[1] == "may" or found[1]
            evidence += [{"source": item[1], "quote": found[0], "field": name if typed else None}]
    if not evidence:
        return {"nothing_found": True}
    return {"result": result if typed else result["rent"], "evidence": evidence}


def _look_for_the_word(text):
    if found := re.search(FACTS["word"], text):
        return {"result": found[1], "evidence": [{"quote": found[0]}]}
    if more := re.search(r'call read_more with result "(.*?)"', text):
        return [("read_more", {"result": more[1], "page": 2})]
    if "Result of" in text:
        return [("open_drawer", {"key": 7})]
    return [("look", {"shelf": 1}), ("look", {"shelf": 2})]


class StandIn:
    """What all the APIs share: a window, a limit that thinking counts against, and a bill."""

    prefix, path = "OPENAI", "/v1"
    window, thinking = 30_000, 300
    filters_input = False

    def __init__(self, **traits):
        vars(self).update(traits)
        self.asked, self.rejections, self.billed = [], [], 0
        self.reply = think_it_over
        self._issued, self._ids, self._lock = [], count(1), threading.Lock()

    @contextmanager
    def serving(self, monkeypatch):
        with model_server(self.respond) as self.server:
            self.point_at(self.server.url.removesuffix("/v1") + self.path, monkeypatch)
            yield self

    def point_at(self, url, monkeypatch):
        monkeypatch.setenv(f"{self.prefix}_BASE_URL", url)
        monkeypatch.setenv(f"{self.prefix}_API_KEY", "made-up-0123456789")

    def model(self, **settings):
        return Model(name=self.name, **settings)

    def respond(self, body):
        with self._lock:
            try:
                asked = self.read(body)
                for turn in asked.turns:
                    require((turn, asked.tools) in self._issued, f"It has changed: {turn}")
            except Rejected as why:
                self.rejections.append(str(why))
                return self.error(400, str(why))
            self.asked.append(asked)
            return self.answer(asked, body)

    def tokens(self, asked):
        return len(asked.text.encode()) // 4 + self.thinking * len(asked.turns)

    def answer(self, asked, body):
        said = Said(next(self._ids), input=self.tokens(asked), output=self.thinking + 50)
        if said.input > self.window:
            return self.overflow(said.input, asked)
        if FLAGGED in asked.text and self.filters_input:
            return self.flagged()
        if FLAGGED in asked.text:
            said.text, said.finish = HALF, "refusal"
        elif said.output > asked.limit:
            said.output, said.finish = asked.limit, "length"
        else:
            self._fill_in(said, asked)
        self.billed += said.input + said.output
        self._issued.append((self.turn(said), asked.tools))
        return self.write(said, body)

    def _fill_in(self, said, asked):
        reply = self.reply(asked)
        if isinstance(reply, list) and asked.tools:
            said.calls = reply
        elif "final_answer" in asked.tools:
            said.calls = [("final_answer", reply)]
        else:
            if isinstance(reply, list):
                reply = {"tool": reply[0][0], "arguments": reply[0][1]}
            wrapped = "next_action" in (asked.schema or {}).get("properties", ())
            said.text = json.dumps({"next_action": reply} if wrapped else reply)

    def error(self, status, message, **fields):
        error = {"message": message, "type": "invalid_request_error", **fields}
        return status, {"error": error}, {}


def subschemas(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    for one in [*inner, *schema.get("anyOf", ()), *filter(None, [schema.get("items")])]:
        yield from subschemas(one)


def check_for_openai(schema, strict):
    require(schema.get("type") == "object", "The schema must be of type object.")
    for one in subschemas(schema) if strict else ():
        names = list(one.get("properties", ()))
        require({"type", "anyOf", "$ref"} & {*one}, "A schema must have a 'type' key.")
        require(not {"default", "oneOf", "allOf"} & {*one}, "That keyword is not permitted.")
        require(not re.search(r'["\n]', str([*names, *one.get("enum", ())])), "A bad literal.")
        if one.get("type") == "object":
            require(one.get("additionalProperties") is False, "additionalProperties must be false.")
            require(sorted(one.get("required", ())) == sorted(names), "Each key must be required.")


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def text_of(content):
    if isinstance(content, list):
        return "".join(text_of(part.get("text") or part.get("content")) for part in content)
    return content or ""


class Anthropic(StandIn):
    name, prefix, path = "anthropic:claude-sonnet-5-6", "ANTHROPIC", ""

    def point_at(self, url, monkeypatch):
        pytest.importorskip("anthropic")
        super().point_at(url, monkeypatch)

    def read(self, body):
        messages, limit = body["messages"], body["max_tokens"]
        require(limit <= 21_333 or body.get("stream"), "Streaming is required.")
        require(messages[-1]["role"] == "user", "This model does not support a prefill.")
        turns = []
        for message, after in pairwise(messages):
            blocks = message["content"]
            require(blocks and all(one.get("text") != "" for one in blocks), "An empty block.")
            if ids := [one["id"] for one in blocks if one["type"] == "tool_use"]:
                answered = [one.get("tool_use_id") for one in after["content"]]
                require(ids == answered, "Each tool_use needs its tool_result straight after.")
                turns.append(blocks)
        tools = {tool["name"]: tool["input_schema"] for tool in body.get("tools", ())}
        self._check_tools(tools)
        if schema := body.get("output_config", {}).get("format", {}).get("schema"):
            self._check_grammar([*subschemas(schema)])
        texts = [text_of(body.get("system")), *(text_of(one["content"]) for one in messages)]
        return Asked(texts, turns, tools, schema, limit)

    def answer(self, asked, body):
        """pydantic-ai checks this beforehand, but only for Anthropic's own address."""
        if sum("anyOf" in one for one in subschemas(asked.schema or {})) > 16:
            return self.error(400, "Schemas contains too many parameters with union types.")
        return super().answer(asked, body)

    def _check_tools(self, tools):
        for schema in tools.values():
            require("anyOf" not in schema, "input_schema does not support anyOf at the top level.")
            for key in (key for one in subschemas(schema) for key in one.get("properties", ())):
                require(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key), "A bad property key.")

    def _check_grammar(self, schemas):
        for one in schemas:
            require(not {"minimum", "maxLength", "maxItems"} & {*one}, "An unsupported keyword.")
            require("properties" not in one or one["additionalProperties"] is False, "It is open.")

    def turn(self, said):
        blocks = [{"type": "thinking", "thinking": "", "signature": f"sig{said.id}"}]
        for place, (name, arguments) in enumerate(said.calls):
            id = f"toolu_{said.id}_{place}"
            blocks += [{"type": "redacted_thinking", "data": id}] if place else []
            blocks += [{"type": "tool_use", "id": id, "name": name, "input": arguments}]
        return blocks + ([{"type": "text", "text": said.text}] if said.text else [])

    def write(self, said, body):
        finish = {"stop": "tool_use" if said.calls else "end_turn", "length": "max_tokens"}
        message = {
            "id": f"msg_{said.id}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": self.turn(said),
            "stop_reason": finish.get(said.finish, said.finish),
            "usage": {"input_tokens": said.input, "output_tokens": said.output},
        }
        if not body.get("stream"):
            return message
        lines = (f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in self.events(message))
        return 200, "".join(lines).encode(), {"Content-Type": "text/event-stream"}

    def events(self, message):
        yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
        for index, block in enumerate(message["content"]):
            empty, delta = {}, None
            if block["type"] == "tool_use":
                piece = json.dumps(block["input"])
                empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": piece}
            elif key := {"text": "text", "thinking": "signature"}.get(block["type"]):
                empty, delta = {key: ""}, {"type": f"{key}_delta", key: block[key]}
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            if delta:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        stop = {"stop_reason": message["stop_reason"]}
        yield {"type": "message_delta", "delta": stop, "usage": message["usage"]}
        yield {"type": "message_stop"}

    def overflow(self, tokens, asked):
        return self.error(400, f"prompt is too long: {tokens} tokens > {self.window} maximum")


class Bedrock(Anthropic):
    """Claude through the Converse API, which adds rules of its own to Anthropic's."""

    name = "bedrock:global.anthropic.claude-sonnet-5-6"

    def point_at(self, url, monkeypatch):
        pytest.importorskip("boto3")
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        settings = {
            "ENDPOINT_URL": url,
            "DEFAULT_REGION": "us-east-1",
            "ACCESS_KEY_ID": "MADEUP0123456789",
            "SECRET_ACCESS_KEY": "made-up-0123456789",
            "EC2_METADATA_DISABLED": "true",
            "CONFIG_FILE": os.devnull,
            "SHARED_CREDENTIALS_FILE": os.devnull,
        }
        for name, value in settings.items():
            monkeypatch.setenv(f"AWS_{name}", value)

    def read(self, body):
        messages, turns, texts = body["messages"], [], [text_of(body.get("system"))]
        roles = [one["role"] for one in messages]
        require(roles == ["user", "assistant"] * (len(roles) // 2) + ["user"], "Roles alternate.")
        for message, after in pairwise([*messages, {"content": []}]):
            blocks = message["content"]
            require(blocks and all(one.get("text", "-").strip() for one in blocks), "It is blank.")
            texts += [text_of([one.get("toolResult", one) for one in blocks])]
            if ids := [one["toolUse"]["toolUseId"] for one in blocks if "toolUse" in one]:
                results = [one["toolResult"] for one in after["content"] if "toolResult" in one]
                require(ids == [one["toolUseId"] for one in results], "Expected toolResult blocks.")
                require("toolConfig" in body, "toolConfig must be defined for toolUse blocks.")
                turns.append(blocks)
        require(str(body).count("'cachePoint'") <= 4, "A maximum of 4 blocks may be cached.")
        offered = body.get("toolConfig", {}).get("tools", ())
        specs = [one["toolSpec"] for one in offered if "toolSpec" in one]
        tools = {spec["name"]: spec["inputSchema"]["json"] for spec in specs}
        self._check_tools(tools)
        form = body.get("outputConfig", {}).get("textFormat")
        if schema := form and json.loads(form["structure"]["jsonSchema"]["schema"]):
            self._check_grammar([*subschemas(schema)])
        return Asked(texts, turns, tools, schema, body["inferenceConfig"]["maxTokens"])

    def turn(self, said):
        thought = {"reasoningText": {"text": f"Thought {said.id}.", "signature": f"sig{said.id}"}}
        blocks = [{"reasoningContent": thought}]
        for place, (name, arguments) in enumerate(said.calls):
            use = {"toolUseId": f"tooluse_{said.id}_{place}", "name": name, "input": arguments}
            blocks += [{"reasoningContent": {"redactedContent": "c2VhbGVk"}}] if place else []
            blocks += [{"toolUse": use}]
        return blocks + ([{"text": said.text}] if said.text else [])

    def write(self, said, body):
        finish = {
            "stop": "tool_use" if said.calls else "end_turn",
            "length": "max_tokens",
            "refusal": "guardrail_intervened",
        }
        counts = {"inputTokens": said.input, "outputTokens": said.output}
        return {
            "output": {"message": {"role": "assistant", "content": self.turn(said)}},
            "stopReason": finish[said.finish],
            "usage": counts | {"totalTokens": said.input + said.output},
            "metrics": {"latencyMs": 1},
        }

    def error(self, status, message, kind="ValidationException"):
        return status, {"message": message}, {"x-amzn-ErrorType": kind}

    def overflow(self, tokens, asked):
        return self.error(400, "Input is too long for requested model.")


class Responses(StandIn):
    name = "openai:gpt-6.2-sol"
    kept = ("type", "id", "encrypted_content", "phase", "call_id", "name", "arguments")

    def read(self, body):
        require(body.get("store") is False, "The request would be stored for 30 days.")
        items, turns = body["input"], []
        for item in items:
            if item.get("type") == "reasoning":
                turns.append([])
            if item.get("type") in ("reasoning", "function_call") or item.get("phase"):
                require(turns, "A call came without its reasoning item.")
                turns[-1].append({key: item[key] for key in self.kept if key in item})
        asked, answered = (
            [one["call_id"] for one in items if one.get("type") == kind]
            for kind in ("function_call", "function_call_output")
        )
        require(asked == answered, "No tool output found for a function call.")
        form = body.get("text", {}).get("format", {})
        for one in [*body.get("tools", ()), *([form] if "schema" in form else [])]:
            require(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", one["name"]), "A bad name.")
            check_for_openai(one.get("parameters") or one["schema"], one.get("strict"))
        tools = {tool["name"]: tool["parameters"] for tool in body.get("tools", ())}
        texts = [text_of(one.get("content") or one.get("output")) for one in items]
        texts += [body.get("instructions") or ""]
        return Asked(texts, turns, tools, form.get("schema"), body["max_output_tokens"])

    def turn(self, said):
        return [{k: item[k] for k in self.kept if k in item} for item in self._items(said)]

    def _items(self, said):
        sealed = {"id": f"rs_{said.id}", "summary": [], "encrypted_content": f"sealed{said.id}"}
        yield {"type": "reasoning", **sealed}
        is_working = any(name != "final_answer" for name, _ in said.calls)
        if text := "I will look." if is_working else said.text:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            phase = "commentary" if is_working else "final_answer"
            message = {"role": "assistant", "phase": phase, "content": content}
            yield {"type": "message", "id": f"msg_{said.id}", **message}
        for place, (name, arguments) in enumerate(said.calls):
            ids = {"id": f"fc_{said.id}_{place}", "call_id": f"call_{said.id}_{place}"}
            yield {"type": "function_call", **ids, "name": name, "arguments": compact(arguments)}

    def write(self, said, body):
        reason = {"length": "max_output_tokens", "refusal": "content_filter"}.get(said.finish)
        return {
            "id": f"resp_{said.id}",
            "object": "response",
            "created_at": 1,
            "model": body["model"],
            "status": "incomplete" if reason else "completed",
            "incomplete_details": reason and {"reason": reason},
            "output": [*self._items(said)],
            "usage": {"input_tokens": said.input, "output_tokens": said.output},
        }

    def overflow(self, tokens, asked):
        said = "Your input exceeds the context window of this model."
        return self.error(400, said, code="context_length_exceeded", param="input")


class Azure(Responses):
    name, path, filters_input = "azure-responses:gpt-6.2-sol", "/openai/v1", True

    def point_at(self, url, monkeypatch):
        monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", url)
        monkeypatch.setenv("AZURE_OPENAI_API_KEY", "made-up-0123456789")

    def flagged(self):
        said = "The response was filtered due to the prompt triggering the content policy."
        return self.error(400, said, code="content_filter", param="prompt")


class Gemini(StandIn):
    name, path = "google:gemini-3.8-flash", ""

    def point_at(self, url, monkeypatch):
        pytest.importorskip("google.genai")
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", url)
        monkeypatch.setenv("GOOGLE_API_KEY", "made-up-0123456789")

    def read(self, body):
        contents, config, turns = body["contents"], body["generationConfig"], []
        require(contents[-1]["role"] == "user", "A request must end with a user's turn.")
        for content, after in pairwise(contents):
            if calls := [part for part in content["parts"] if "functionCall" in part]:
                answers = [part for part in after["parts"] if "functionResponse" in part]
                require(len(calls) == len(answers), "Each call needs its response in one turn.")
                turns.append(content["parts"])
        declared = (one for tool in body.get("tools", ()) for one in tool["functionDeclarations"])
        tools = {one["name"]: one for one in declared}
        parts = [
            part
            for one in [body.get("systemInstruction", {}), *contents]
            for part in one.get("parts", ())
        ]
        results = (
            one["functionResponse"]["response"] for one in parts if "functionResponse" in one
        )
        texts = [
            *(one.get("text", "") for one in parts),
            *(text for result in results for text in result.values()),
        ]
        schema = config.get("responseJsonSchema")
        return Asked(texts, turns, tools, schema, config["maxOutputTokens"])

    def turn(self, said):
        parts = [
            {"functionCall": {"id": f"call{said.id}{place}", "name": name, "args": arguments}}
            for place, (name, arguments) in enumerate(said.calls)
        ]
        first, *rest = parts or [{"text": said.text}]
        return [first | {"thoughtSignature": f"c2ln{said.id:04}"}, *rest]

    def write(self, said, body):
        finish = {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}[said.finish]
        content = {"role": "model", "parts": self.turn(said)}
        return {
            "candidates": [{"content": content, "finishReason": finish}],
            "modelVersion": "gemini-3.8-flash",
            "usageMetadata": {
                "promptTokenCount": said.input,
                "candidatesTokenCount": 50,
                "thoughtsTokenCount": said.output - 50,
            },
        }

    def error(self, status, message):
        error = {"code": status, "message": message, "status": "INVALID_ARGUMENT"}
        return status, {"error": error}, {}

    def overflow(self, tokens, asked):
        most = f"the maximum number of tokens allowed ({self.window})"
        return self.error(400, f"The input token count ({tokens}) exceeds {most}.")


class Chat(StandIn):
    """Chat completions at a `base_url`, as llama.cpp serves them."""

    name = "made-up"

    def point_at(self, url, monkeypatch):
        self.url = url

    def model(self, **settings):
        return Model(name=self.name, base_url=self.url, **settings)

    def read(self, body):
        messages = body["messages"]
        turns = [one for one in messages if one.get("tool_calls")]
        answered = [one["tool_call_id"] for one in messages if one["role"] == "tool"]
        ids = [call["id"] for one in turns for call in one["tool_calls"]]
        require(ids == answered, "Each tool call needs its tool message.")
        tools = {one["function"]["name"]: one["function"] for one in body.get("tools", ())}
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        limit = body.get("max_tokens") or body["max_completion_tokens"]
        return Asked([text_of(one["content"]) for one in messages], turns, tools, schema, limit)

    def reasoning(self, said):
        return {"reasoning_content": f"Thought {said.id}."}

    def turn(self, said):
        calls = [
            {
                "id": f"call_{said.id}_{place}",
                "type": "function",
                "function": {"name": name, "arguments": compact(arguments)},
            }
            for place, (name, arguments) in enumerate(said.calls)
        ]
        message = {"role": "assistant", "content": said.text or None, **self.reasoning(said)}
        return message | ({"tool_calls": calls} if calls else {})

    def write(self, said, body):
        finish = {"stop": "tool_calls" if said.calls else "stop", "refusal": "content_filter"}
        choice = {"message": self.turn(said), "finish_reason": finish.get(said.finish, said.finish)}
        counts = {"prompt_tokens": said.input, "completion_tokens": said.output}
        return {
            "id": f"chat{said.id}",
            "object": "chat.completion",
            "created": 1,
            "model": body["model"],
            "choices": [{"index": 0, **choice}],
            "usage": counts | {"total_tokens": said.input + said.output},
        }

    def overflow(self, tokens, asked):
        said = f"request ({tokens} tokens) exceeds the available context size"
        return self.error(400, said, type="exceed_context_size_error")


class Gateway(Chat):
    """As OpenRouter: signed reasoning, a 403 for a flagged input, and errors inside a 200."""

    filters_input = True

    def reasoning(self, said):
        details = [{"type": "reasoning.encrypted", "data": f"sealed{said.id}", "index": 0}]
        return {"reasoning": f"Thought {said.id}.", "reasoning_details": details}

    def flagged(self):
        metadata = {"reasons": ["violence"], "flagged_input": FLAGGED}
        return self.error(403, "Your input was flagged.", code=403, metadata=metadata)

    def overflow(self, tokens, asked):
        said = f"This endpoint's maximum context length is {self.window} tokens."
        return {"error": {"code": 400, "message": said}}


class VLLM(Chat):
    """The input and the reply's limit must fit the window together."""

    window = 8192

    def answer(self, asked, body):
        if self.tokens(asked) + asked.limit <= self.window:
            return super().answer(asked, body)
        said = (
            f"This model's maximum context length is {self.window} tokens. However, you requested "
            f"{asked.limit} output tokens and your prompt contains at least "
            f"{self.window - asked.limit + 1} input tokens."
        )
        return self.error(400, said, type="BadRequestError", param="input_tokens")


class Ollama(Chat):
    """It keeps the end of a prompt that is too long, and says nothing."""

    name, window, thinking = "qwen3:8b", 8192, 0

    def reasoning(self, said):
        return {"reasoning": f"Thought {said.id}."}

    @property
    def cut_to(self):
        return self.window // 2 + 2

    def answer(self, asked, body):
        if self.tokens(asked) <= self.window:
            return super().answer(asked, body)
        said = Said(0, '{"nothing_found": true}', input=self.cut_to, output=9)
        self.billed += said.input + said.output
        return self.write(said, body)
