"""A model on an OpenAI-compatible server, which is compatible only up to a point."""

from typing import Any

from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.openai import LenientChatCompletion, OpenAIChatModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.settings import ModelSettings

from signoff.core.contract import as_text
from signoff.models.client import Client

_PROFILE = OpenAIModelProfile(
    # Servers that only know `max_tokens` would ignore the limit, and so the budget.
    openai_chat_supports_max_completion_tokens=False,
    supports_json_schema_output=True,
    supports_json_object_output=False,
    supports_forced_tool_choice=False,
)


class Server(OpenAIChatModel):
    def __init__(self, name: str, client: Client) -> None:
        super().__init__(name, provider=OpenAIProvider(openai_client=client), profile=_PROFILE)
        self._settings: ModelSettings | None = None
        self._parameters: ModelRequestParameters | None = None

    def prepare_request(
        self, model_settings: ModelSettings | None, model_request_parameters: ModelRequestParameters
    ) -> tuple[ModelSettings | None, ModelRequestParameters]:
        """This copies and walks each schema, and the tasks of a fan-out all have the same ones.

        `Provider` passes the very same parameters again only if their text is the same.
        """
        if model_request_parameters is not self._parameters or model_settings != self._settings:
            self._prepared = super().prepare_request(model_settings, model_request_parameters)
            self._settings, self._parameters = model_settings, model_request_parameters
        return self._prepared

    def validate_completion(self, response: Any) -> Any:
        """Some servers send a call's arguments as an object or as null, and not as text."""
        if isinstance(response, LenientChatCompletion):
            return response
        for choice in response.choices or ():
            for call in getattr(choice.message, "tool_calls", None) or ():
                if function := getattr(call, "function", None):
                    function.arguments = as_text(function.arguments or "")
        return super().validate_completion(response)
