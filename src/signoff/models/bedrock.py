"""A model on Amazon Bedrock, whose SDK does not take its retries and timeout from a request."""

import os
from typing import Any

import boto3
from botocore.exceptions import BotoCoreError, CredentialRetrievalError
from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models.bedrock import BedrockConverseModel
from pydantic_ai.providers.bedrock import BedrockProvider

from signoff.core.errors import UsageError, clip

TOKEN = "AWS_BEARER_TOKEN_BEDROCK"


class BedrockModel(BedrockConverseModel):
    def __init__(self, name: str, timeout: float) -> None:
        try:
            _check_settings(name)
            provider = BedrockProvider(aws_read_timeout=timeout)
        except BotoCoreError as error:
            raise UsageError(f"The model {name} cannot be used: {_problem(error)}") from None
        # The first handler to answer decides. With no retries, the ledger sees every request.
        provider.client.meta.events.register_first("needs-retry.bedrock-runtime", lambda **_: False)
        super().__init__(name.removeprefix("bedrock:"), provider=provider)

    async def request(self, *arguments: Any, **named: Any) -> ModelResponse:
        try:
            return await super().request(*arguments, **named)
        except BotoCoreError as error:  # raised before anything is sent, as when a login expires
            raise UserError(_problem(error)) from error


def _check_settings(name: str) -> None:
    session = boto3.Session()
    if not session.region_name:
        raise UsageError(f"The model {name} needs a region: set AWS_DEFAULT_REGION.")
    if TOKEN not in os.environ and session.get_credentials() is None:
        raise UsageError(f"The model {name} needs AWS credentials, or a key in {TOKEN}.")


def _problem(error: BotoCoreError) -> str:
    if isinstance(error, CredentialRetrievalError):  # whose message may quote a secret
        return "AWS credentials could not be retrieved."
    return clip(str(error))
