"""What a provider's error means: whether to try again, whether it was billed, and the fix."""

import os
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from pydantic_ai import exceptions as faults

from signoff.core.errors import clip, describe
from signoff.models.base import (
    ForbiddenError,
    ImagesUnsupportedError,
    ModelError,
    RefusalError,
    ReplyLimitError,
    WindowError,
)
from signoff.models.model import Model

Cause = Literal[
    "window", "overflow", "limit_field", "reply_limit", "refusal", "schema", "tools", "images"
]
"""Why a request was rejected. `window` is an overflow that a shorter reply limit may cure."""

_BY_CODE: dict[str | None, Cause] = {
    "exceed_context_size_error": "overflow",  # llama.cpp
    "content_filter": "refusal",  # Azure
    "content_policy_violation": "refusal",  # OpenAI
    "invalid_prompt": "refusal",  # OpenAI
    "data_inspection_failed": "refusal",  # Alibaba
    "invalid_json_schema": "schema",  # OpenAI
    "invalid_function_parameters": "schema",  # OpenAI
}
_BY_PARAMETER: dict[str, Cause] = {
    "max_tokens": "reply_limit",
    "max_completion_tokens": "reply_limit",
    "max_output_tokens": "reply_limit",
    "response_format": "schema",
    "tools": "tools",
    "tool_choice": "tools",
}


class Wording(NamedTuple):
    cause: Cause
    server: str
    pattern: str
    status: int | None = None
    """Set if it comes with a status that otherwise means something else."""


_WINDOW = r"maximum context length (?:is|of) (?P<window>\d+) tokens"

WORDINGS = (
    Wording("window", "vLLM 0.10", rf"{_WINDOW} and your request has (?P<input>\d+) input"),
    Wording("window", "vLLM 0.9", rf"{_WINDOW}.*\((?P<input>\d+) in the messages"),
    Wording("window", "SGLang", rf"{_WINDOW}.* (?P<input>\d+) tokens from the input"),
    Wording("window", "vLLM, OpenRouter", rf"{_WINDOW}.*\boutput\b"),
    Wording("window", "vLLM", r"cannot be greater than max_model_len=\D*(?P<window>\d+)"),
    Wording("window", "Anthropic", r"context limit: (?P<input>\d+) \+ \d+ > (?P<window>\d+)"),
    Wording("window", "TGI", r"must be <= (?P<window>\d+). Given: (?P<input>\d+) `inputs`"),
    Wording("overflow", "Anthropic", r"prompt is too long"),
    Wording("overflow", "OpenAI", r"^request too large for .* on tokens per min", 429),
    Wording("overflow", "Bedrock", r"input is too long"),
    Wording("overflow", "Gemini", r"exceeds the maximum number of tokens allowed"),
    Wording("overflow", "xAI", r"maximum prompt length is \d+"),
    Wording("overflow", "Moonshot", r"exceeded model token limit"),
    Wording("overflow", "Alibaba", r"range of input length should be"),
    Wording("overflow", "GitHub Copilot", r"prompt token count of \d+ exceeds the limit"),
    Wording("overflow", "TGI", r"`inputs` must have less than \d+ tokens"),
    Wording("overflow", "vLLM's engine", r"longer than the maximum model length"),
    Wording("limit_field", "Azure, through a gateway", r"use 'max_completion_tokens' instead"),
    Wording("reply_limit", "OpenAI", r"max_tokens is too large"),
    Wording("reply_limit", "DeepSeek, Alibaba", r"range of max_tokens"),
    Wording("reply_limit", "Groq", r"max_(completion_)?tokens` must be less than"),
    Wording("reply_limit", "TGI", r"`max_new_tokens` must be <= \d+"),
    Wording("reply_limit", "Anthropic", r"maximum allowed number of output tokens"),
    Wording("reply_limit", "Bedrock", r"maximum tokens you requested exceeds? the"),
    Wording("reply_limit", "Gemini", r"has a maxOutputTokens value of"),
    Wording("overflow", "LM Studio and others", r"context[ _](size|length|window)"),
    Wording("refusal", "Anthropic", r"blocked by content filtering policy"),
    Wording("schema", "Anthropic", r"\binput_schema\b|output_config\.format"),
    Wording("schema", "Anthropic", r"too many (optional parameters|parameters with union)"),
    Wording("schema", "Gemini", r"schema produces a constraint that has too many states"),
    Wording("schema", "llama.cpp", r"failed to parse grammar|schema conversion failed"),
    Wording("schema", "DeepSeek and others", r"\bresponse_format\b"),
    Wording("tools", "Ollama", r"does not support tools"),
    Wording("tools", "vLLM", r"--enable-auto-tool-choice"),
    Wording("tools", "llama.cpp", r"tools param requires --jinja"),
    Wording("tools", "OpenRouter", r"no endpoints found that support tool use"),
    Wording("images", "llama.cpp and others", r"\b(image|vision|multi-?modal)"),
)
"""For servers that say why in words alone. The first row that matches counts.

Each is from the server's source, or from a reply that one of its users published."""

_TRANSIENT = (
    faults.ModelServerError,
    faults.ModelConnectionError,
    faults.ModelRequestTimeout,
    faults.UnexpectedModelBehavior,
)
_BUSY = (faults.ModelRateLimitError, faults.ModelUnavailableError)
_FATAL = (faults.ModelNotFoundError, faults.ModelQuotaExceededError)
_FIXES: dict[Cause | None, str] = {
    "schema": "Use --model-mode text (`mode: text` in a team file).",
    "tools": "Use --model-mode schema (`mode: schema` in a team file).",
}


def setup_problem(model: Model, error: Exception) -> str | None:
    """Why no client could be made for the model, if the user can fix that."""
    name, said = model.name, str(error)
    if isinstance(error, ImportError):
        package = re.search(r"pydantic-ai-slim\[[\w-]+\]|socksio", said)
        package_name = package[0] if package else error.name
        return f"The model {name} needs a package: pip install '{package_name}'"
    if type(error).__name__ == "InvalidURL" or "proxy URL" in said:  # which may quote a password
        return (
            f"The URL of the model {name} cannot be used, or that of a proxy in HTTP_PROXY, "
            "HTTPS_PROXY or ALL_PROXY. In a password, write # as %23 and / as %2F."
        )
    if not isinstance(error, faults.UserError):
        return None
    if key := re.search(r"`(\w+)` environment variable", said):
        return f"The model {name} needs a key: set {key[1]}."
    return (
        f"{clip(said).rstrip('.')}. Name a model as provider:model or local:HUB/REPO, "
        "or give its server with --base-url."
    )


def cause_of(model: Model, error: Exception) -> Cause | None:
    """Why the request itself was rejected, by the error's fields or else by its words."""
    status, words = _status(error), _words(error)
    row, _ = _wording(re.sub(rf"(?<!\w){re.escape(model.name)}(?!\w)", "", words))
    if row and status and row.status == status:
        return row.cause
    if status == 403:  # pydantic-ai tells a flagged input from a bad key
        return None if isinstance(error, faults.ModelAuthenticationError) else "refusal"
    # Some servers reject what they do not support with a 404, a 500 or a 501.
    if status in (401, 402, 408, 429) or (status or 0) > 501:
        return None
    worded = row.cause if row and not (row.cause == "overflow" and status == 500) else None
    return worded if worded in ("window", "limit_field") else _by_fields(error) or worded


def _by_fields(error: Exception) -> Cause | None:
    code = getattr(error, "provider_error_code", None)
    parameter = next(_values(getattr(error, "body", None), {"param"}), "")
    if isinstance(error, faults.ModelContextWindowExceededError) or _status(error) == 413:
        return "overflow"
    if isinstance(error, faults.ModelSchemaTooComplexError):
        return "schema"
    if (code, parameter) == ("unsupported_parameter", "max_tokens"):
        return "limit_field"
    kind = getattr(error, "provider_error_type", None)
    return _BY_CODE.get(code) or _BY_CODE.get(kind) or _BY_PARAMETER.get(parameter)


def classify(model: Model, error: Exception, *, has_images: bool) -> ModelError:
    where = f"{model.name} at {model.base_url}" if model.base_url else model.name
    said = f"The model {where} failed: {clip(_struck(model, str(error)), 400)}"
    cause, status = cause_of(model, error), _status(error)
    if refusal := _proxy_refusal(error):  # no tunnel was made, so nothing can have been billed
        return ModelError(f"A proxy refused to reach the model {where}: {refusal}.", retryable=True)
    if cause == "refusal":  # the rest of the body may quote the input
        why = clip(_struck(model, _words(error)), 300).rstrip(".")
        return RefusalError(f"The model {where} refused the request: {why}.")
    if cause == "window":
        _, numbers = _wording(_words(error))
        return WindowError(said, numbers["window"], numbers.get("input"))
    if cause == "reply_limit":
        return ReplyLimitError(said)
    if has_images and (cause == "images" or (cause is None and status in (400, 415, 422))):
        return ImagesUnsupportedError(said)
    if cause in _FIXES:
        return ModelError(f"{said} {_FIXES[cause]}")
    return _by_status(model, error, said)


def _by_status(model: Model, error: Exception, said: str) -> ModelError:
    status = _status(error)
    if isinstance(error, faults.ModelAuthenticationError):
        said += f" Check {model.api_key_env if model.base_url else 'the key and its permissions'}."
        return ForbiddenError(said) if status == 403 else ModelError(said, fatal=True)
    if status in (404, 405, 501) and _other_api(model):
        return ModelError(said + _other_api(model), fatal=True)
    if isinstance(error, _FATAL):
        return ModelError(said, fatal=True)
    # A failure inside a 200 may have come after the model wrote something.
    began, wait = getattr(error, "in_stream", False), _retry_after(error)
    if isinstance(error, _BUSY):
        limited, billed = status == 429, began and status != 429
        return ModelError(
            said, retryable=True, busy=True, rate_limited=limited, billed=billed, retry_after=wait
        )
    if isinstance(error, _TRANSIENT) or (began and status is None):
        unsent = status is not None or getattr(error, "phase", None) in ("pool", "connect")
        return ModelError(said, retryable=True, billed=began or not unsent, retry_after=wait)
    return ModelError(said)


def unreadable(model: Model, error: Exception) -> ModelError:
    said = f"The model {model.name} gave a reply that cannot be read"
    why = _struck(model, describe(error))
    return ModelError(f"{said} ({why}).{_other_api(model)}", billed=True)


def _status(error: Exception) -> int | None:
    return getattr(error, "status_code", None)


def _words(error: Exception) -> str:
    """The server's own message, without any copy of the request that came with it."""
    body = getattr(error, "body", None)
    return " ".join(_values(body, {"message", "error", "detail", "msg", "raw"})) or str(error)


def _values(body: Any, names: set[str]) -> Iterator[str]:
    """The texts under these names, in an error's body or in those that it wraps."""
    if isinstance(body, list):
        yield from (text for one in body for text in _values(one, names))
    for name, value in body.items() if isinstance(body, dict) else ():
        if isinstance(value, str) and name in names:
            yield value
        elif name in ("error", "detail", "metadata"):
            yield from _values(value, names)


def _wording(words: str) -> tuple[Wording | None, dict[str, int]]:
    for row in WORDINGS:
        if found := re.search(row.pattern, words, re.IGNORECASE):
            return row, {name: int(number) for name, number in found.groupdict().items()}
    return None, {}


def _struck(model: Model, text: str) -> str:
    """A server may echo a header, whole or without its scheme."""
    for value in (model.header(name).strip() for name in model.headers):
        for part in filter(None, (value, re.sub(r"^(Bearer|Basic) ", "", value))):
            text = re.sub(rf"(?<!\w){re.escape(part)}(?!\w)", "[secret]", text)
    return text


def _retry_after(error: Exception) -> float | None:
    """pydantic-ai reads dates and whole seconds, and some servers send fractions."""
    told = (getattr(error, "headers", None) or {}).get("retry-after", "")
    fraction = float(told) if re.fullmatch(r"\d+\.\d+", told) else None
    return getattr(error, "retry_after", None) or fraction


def _other_api(model: Model) -> str:
    provider, _, name = model.name.partition(":")
    if model.base_url or provider != "openai" or not os.environ.get("OPENAI_BASE_URL"):
        return ""
    return (
        " `openai:` uses the Responses API. If the server at OPENAI_BASE_URL has only chat "
        f"completions, use --model {name} --base-url URL."
    )


def _proxy_refusal(error: BaseException | None) -> BaseException | None:
    """Known by the name of its class, since some SDKs use httpx and others httpx2."""
    while error and type(error).__name__ != "ProxyError":
        error = error.__cause__
    return error
