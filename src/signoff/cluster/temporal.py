"""The Temporal client: names activities, starts them, and waits for them through outages."""

import asyncio
import logging
import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import ActivityFailureError, Client
from temporalio.common import ActivityIDConflictPolicy, ActivityIDReusePolicy, RetryPolicy
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import ActivityAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from signoff.core.encoding import digest
from signoff.core.errors import UsageError, clip
from signoff.core.events import RemoteAttemptSent
from signoff.core.state import State
from signoff.store.journal import Journal

COORDINATE, ATTEMPT = "coordinate", "errand"
"""The kinds of activity, as Temporal stores them."""
HEARTBEAT_SECONDS = 10
CONNECT_SECONDS = 15
NO_LIMIT = timedelta(days=3650)
"""Temporal requires a timeout. The real limits are the run's budget and its workers' timeouts."""

_RETRY = RetryPolicy(backoff_coefficient=1.2, maximum_interval=timedelta(seconds=30))
_NO_RETRY = RetryPolicy(maximum_attempts=1)
_PERMANENT = {
    RPCStatusCode.INVALID_ARGUMENT,
    RPCStatusCode.PERMISSION_DENIED,
    RPCStatusCode.UNAUTHENTICATED,
    RPCStatusCode.UNIMPLEMENTED,
}
_TRANSIENT = {RPCStatusCode.RESOURCE_EXHAUSTED, RPCStatusCode.NOT_FOUND}
"""Temporal is busy, or restarted without the activity. These are logged only if they persist."""
_QUIET_TRIES = 10

log = logging.getLogger("signoff")


@dataclass(slots=True)
class Temporal:
    client: Client
    ledger: str
    """Part of every name, so that several ledgers can share a namespace."""
    heartbeat: timedelta
    is_down: bool = False

    @classmethod
    async def open(cls, address: str, ledger: str) -> Self:
        """The namespace, TLS and API key are from Temporal's own variables and config file."""
        heartbeat = _heartbeat()
        try:
            config = ClientConfig.load_client_connect_config()
            config["target_host"] = address
            async with asyncio.timeout(CONNECT_SECONDS):
                client = await Client.connect(**config)
                asked = DescribeNamespaceRequest(namespace=client.namespace)
                await client.workflow_service.describe_namespace(asked)
        except (RuntimeError, ValueError, OSError, RPCError) as error:
            raise UsageError(
                f"Cannot use Temporal at {address}: {clip(str(error), 300) or 'no answer'}. Check "
                "HOST:PORT, and TEMPORAL_NAMESPACE, TEMPORAL_API_KEY and TEMPORAL_TLS."
            ) from None
        return cls(client, digest(ledger)[:8], heartbeat)

    def task_queue(self, kind: str, queue: str) -> str:
        """Coordinators have their own queue, so none holds a slot that its attempts need."""
        return f"signoff-{self.ledger}-{queue}-{kind}"

    def activity_id(self, run: str, state: State, attempt: int | None = None) -> str:
        """The id of a remote attempt, or else of the coordinator. Processes ignore any other id.

        It includes the start time, because a deleted run's id can be used again, and the server
        and queue, because a resume can change them.
        """
        part = attempt or f"coordinator-{digest(state.origin.temporal, state.origin.queue)[:8]}"
        return f"{self.ledger}/{run}/{digest(state.started_at)[:8]}/{part}"

    async def coordinate(self, run: str, state: State) -> None:
        """Temporal retries the coordinator on one process after another, until the run stops."""
        name, queue = self.activity_id(run, state), str(state.origin.queue)
        await self.execute(COORDINATE, name, queue, [run], retry_policy=_RETRY)

    async def execute(self, kind: str, name: str, queue: str, ids: list[Any], **policy: Any) -> Any:
        """Start an activity unless it is already running, and wait for it through any outage."""
        tries = 0
        while True:
            try:
                with suppress(ActivityAlreadyStartedError):
                    await self.client.start_activity(
                        kind,
                        args=ids,
                        id=name,
                        task_queue=self.task_queue(kind, queue),
                        start_to_close_timeout=NO_LIMIT,
                        heartbeat_timeout=self.heartbeat,
                        id_conflict_policy=ActivityIDConflictPolicy.USE_EXISTING,
                        **policy,
                    )
                self.is_down = False
                return await self.client.get_activity_handle(name).result()
            except ActivityFailureError:
                return None
            except RPCError as error:
                await self._pause_or_raise(error, tries := tries + 1)
            except asyncio.CancelledError:
                # The SDK raises this too for a call that the server cancelled as it went down.
                if (task := asyncio.current_task()) and task.cancelling():
                    raise

    async def _pause_or_raise(self, error: RPCError, tries: int) -> None:
        if error.status in _PERMANENT:
            raise UsageError(
                f"Temporal refused the work: {clip(error.message)}. It must be 1.31 or later, with "
                "standalone activities on (`activity.enableStandalone` in its dynamic config), and "
                "let this key start them."
            )
        if not (self.is_down or (error.status in _TRANSIENT and tries < _QUIET_TRIES)):
            log.warning(
                "Temporal is not responding, so the run is waiting: %s", clip(error.message)
            )
            self.is_down = True
        await asyncio.sleep(1)


@dataclass(frozen=True, slots=True)
class TemporalTransport:
    """Implements `attempts.Transport`."""

    temporal: Temporal
    journal: Journal

    async def deliver(self, sent: RemoteAttemptSent) -> str | None:
        refusal: str | None = await self.temporal.execute(
            ATTEMPT,
            self._id(sent),
            sent.queue,
            [self.journal.run, sent.errand],
            retry_policy=_NO_RETRY,
            id_reuse_policy=ActivityIDReusePolicy.REJECT_DUPLICATE,
        )
        return refusal

    async def cancel(self, sent: RemoteAttemptSent) -> None:
        with suppress(RPCError):  # it has ended, or will when it misses a heartbeat
            await self.temporal.client.get_activity_handle(self._id(sent)).cancel()

    def _id(self, sent: RemoteAttemptSent) -> str:
        return self.temporal.activity_id(self.journal.run, self.journal.state, sent.errand)


def _heartbeat() -> timedelta:
    given = os.environ.get("SIGNOFF_HEARTBEAT") or str(HEARTBEAT_SECONDS)
    if not (given.isdecimal() and 3 <= int(given) <= 3600):
        raise UsageError(f"SIGNOFF_HEARTBEAT is {given!r}. Give whole seconds, from 3 to 3600.")
    return timedelta(seconds=int(given))
