"""A model on an OpenAI-compatible server, which is compatible only up to a point."""

import os
from typing import Any

from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openai import OpenAIProvider

from signoff.core.contract import as_text

_PROFILE = OpenAIModelProfile(
    # Servers that only know `max_tokens` would ignore the limit, and so the budget.
    openai_chat_supports_max_completion_tokens=False,
    supports_json_schema_output=True,
    supports_json_object_output=False,
    supports_forced_tool_choice=False,
)


class Server(OpenAIChatModel):
    def __init__(self, name: str, url: str, key_variable: str) -> None:
        # Always given, or the SDK would send the user's OPENAI_API_KEY to this other server.
        key = os.environ.get(key_variable) or "none"
        super().__init__(name, provider=OpenAIProvider(url, api_key=key), profile=_PROFILE)

    def validate_completion(self, response: Any) -> Any:
        """Some servers send a call's arguments as an object or as null, and not as text."""
        for choice in response.choices or ():
            for call in getattr(choice.message, "tool_calls", None) or ():
                if function := getattr(call, "function", None):
                    function.arguments = as_text(function.arguments or "")
        return super().validate_completion(response)
