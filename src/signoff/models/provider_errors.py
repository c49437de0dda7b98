"""What a provider's error means: whether to try again, whether it was billed, and the fix."""

import os
import re

from pydantic_ai import exceptions as faults

from signoff.core.errors import clip, describe
from signoff.models.base import ImagesUnsupportedError, ModelError
from signoff.models.model import Model

_TRANSIENT = (
    faults.ModelRateLimitError,
    faults.ModelUnavailableError,
    faults.ModelServerError,
    faults.ModelConnectionError,
    faults.ModelRequestTimeout,
    faults.UnexpectedModelBehavior,
)
_OVERFLOW_WORDS = re.compile(r"context[ _](size|length|window)|prompt is too long", re.IGNORECASE)
"""For servers whose overflow pydantic-ai does not know, such as llama.cpp."""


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


def classify(model: Model, error: Exception, *, has_images: bool) -> ModelError:
    where = f"{model.name} at {model.base_url}" if model.base_url else model.name
    said = f"The model {where} failed: {clip(str(error), 400)}"
    status = getattr(error, "status_code", None)
    if refusal := _proxy_refusal(error):  # no tunnel was made, so nothing can have been billed
        return ModelError(f"A proxy refused to reach the model {where}: {refusal}.", retryable=True)
    if isinstance(error, faults.ModelAuthenticationError) or status in (401, 403):
        key = model.api_key_env if model.base_url else "the provider's key"
        return ModelError(f"{said} Check {key}.", fatal=True)
    if has_images and _is_about_images(error, model.name):
        return ImagesUnsupportedError(said)
    if status in (404, 405, 501) and _other_api(model):
        return ModelError(said + _other_api(model), fatal=True)
    if isinstance(error, faults.ModelNotFoundError | faults.ModelQuotaExceededError):
        return ModelError(said, fatal=True)
    if re.search(r"response_format|json_schema|structured output|grammar", str(error)):
        return ModelError(f"{said} Use --model-mode text (`mode: text` in a team file).")
    if isinstance(error, _TRANSIENT) or status in (408, 429) or (status or 0) >= 500:
        unsent = status is not None or getattr(error, "phase", None) in ("pool", "connect")
        return ModelError(said, retryable=True, billed=not unsent, retry_after=_retry_after(error))
    if "tool" in str(error):
        return ModelError(f"{said} Use --model-mode schema (`mode: schema` in a team file).")
    return (
        ImagesUnsupportedError(said)
        if has_images and status in (400, 415, 422)
        else ModelError(said)
    )


def unreadable(model: Model, error: Exception) -> ModelError:
    said = f"The model {model.name} gave a reply that cannot be read"
    return ModelError(f"{said} ({describe(error)}).{_other_api(model)}", billed=True)


def is_overflow(error: Exception) -> bool:
    if isinstance(error, faults.ModelContextWindowExceededError):
        return True
    status = getattr(error, "status_code", None)
    return status == 413 or (status in (400, 422) and bool(_OVERFLOW_WORDS.search(str(error))))


def _is_about_images(error: Exception, model: str) -> bool:
    """Some servers say so with a 404 or a 500, which would otherwise mark the model as down."""
    if getattr(error, "status_code", None) in (408, 429, 502, 503, 504):
        return False
    return bool(re.search(r"\b(image|vision|multi-?modal)", str(error).replace(model, ""), re.I))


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
