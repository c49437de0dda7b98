"""A2A's operations. The SDK parses and routes; its own task store and queues are not used."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers.request_handler import RequestHandler
from a2a.types import a2a_pb2 as a2a
from a2a.utils import errors
from a2a.utils.proto_utils import validate_proto_required_fields
from a2a.utils.task import apply_history_length, validate_history_length
from google.protobuf.message import Message
from opentelemetry import context as tracing
from opentelemetry.propagate import extract

from signoff.server.a2a import messages, tasks
from signoff.server.errors import (
    Conflict,
    InvalidRequest,
    NotFound,
    RequestError,
    Unavailable,
    hide_internal_errors,
)
from signoff.server.host import Host, id_taken
from signoff.server.status import ACTIVE, ENDED, ServedRun

_ERRORS: dict[type[RequestError], type[errors.A2AError]] = {
    InvalidRequest: errors.InvalidParamsError,
    NotFound: errors.TaskNotFoundError,
    Conflict: errors.UnsupportedOperationError,
    Unavailable: errors.InternalError,
}


class Handler(RequestHandler):
    def __init__(self, host: Host) -> None:
        self._host = host

    async def on_message_send(
        self, params: a2a.SendMessageRequest, context: ServerCallContext
    ) -> a2a.Task:
        with _as_a2a_errors(params):
            async for served in self._host.follow(await self._receive(params, context)):
                if params.configuration.return_immediately or served.phase not in ACTIVE:
                    break
            return apply_history_length(tasks.task(self._host, served), params.configuration)

    async def on_message_send_stream(
        self, params: a2a.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with _as_a2a_errors(params):
            run = await self._receive(params, context)
            async for event in self._events(run, past_questions=False):
                if isinstance(event, a2a.Task):
                    event = apply_history_length(event, params.configuration)
                yield event

    async def on_subscribe_to_task(
        self, params: a2a.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with _as_a2a_errors(params):
            if self._host.find(params.id).phase in ENDED:
                raise Conflict("The task has ended. Get it instead.")
            async for event in self._events(params.id, past_questions=True):
                yield event

    async def on_get_task(self, params: a2a.GetTaskRequest, context: ServerCallContext) -> a2a.Task:
        with _as_a2a_errors(params):
            validate_history_length(params)
            return apply_history_length(tasks.task(self._host, self._host.find(params.id)), params)

    async def on_list_tasks(
        self, params: a2a.ListTasksRequest, context: ServerCallContext
    ) -> a2a.ListTasksResponse:
        with _as_a2a_errors(params):
            return tasks.page(self._host, params)

    async def on_cancel_task(
        self, params: a2a.CancelTaskRequest, context: ServerCallContext
    ) -> a2a.Task:
        with _as_a2a_errors(params):
            try:
                await self._host.cancel(self._host.find(params.id))
            except Conflict as error:
                raise errors.TaskNotCancelableError(str(error)) from None
            return tasks.task(self._host, self._host.find(params.id))

    async def _receive(self, params: a2a.SendMessageRequest, context: ServerCallContext) -> str:
        """Start a run or answer its questions, and return the run's id."""
        message = params.message
        validate_history_length(params.configuration)
        if params.configuration.HasField("task_push_notification_config"):
            raise errors.PushNotificationNotSupportedError
        attached = tracing.attach(extract(context.state["headers"]))
        try:
            served = self._host.find(message.task_id) if message.task_id else None
            if served and message.context_id not in ("", tasks.context_of(served)):
                raise InvalidRequest(
                    "The task belongs to another context. Give its own contextId, or none."
                )
            if served and message.message_id != served.caller.message:
                self._answer(served, message)
                return served.run
            return await self._host.start(*messages.request(message))
        finally:
            tracing.detach(attached)

    def _answer(self, served: ServedRun, message: a2a.Message) -> None:
        host = self._host
        if recorded := host.answers_from(served, message.message_id):
            again = messages.answers(message, recorded[0])
            if again.keys() != set(recorded) or not all(
                host.has_answer(served, name, given) for name, given in again.items()
            ):
                raise id_taken(message.message_id)
            return
        if served.phase in ENDED:
            raise Conflict("The task has ended. To start another, send a message with no taskId.")
        if not (questions := host.questions(served)):
            raise Conflict("The task has no open question.")
        answers = messages.answers(message, tasks.next_question(host, questions).id)
        host.answer(served, answers, message.message_id)

    async def _events(self, run: str, *, past_questions: bool) -> AsyncGenerator[Event]:
        """The whole task and then its updates, so that a new stream can replace a dropped one."""
        sent = None
        async for served in self._host.follow(run):
            # Take one snapshot, since the run continues while an event is sent.
            task, pauses = tasks.task(self._host, served), served.phase not in ACTIVE
            update = task.status.state, [*task.status.message.parts]
            if sent is None:
                yield task
            elif update != sent:
                ids: dict[str, Any] = {"task_id": task.id, "context_id": task.context_id}
                for artifact in task.artifacts:
                    yield a2a.TaskArtifactUpdateEvent(artifact=artifact, last_chunk=True, **ids)
                yield a2a.TaskStatusUpdateEvent(status=task.status, **ids)
            if pauses and not past_questions:
                return
            sent = update

    async def _no_push(self, params: object, context: ServerCallContext) -> NoReturn:
        """There are no push notifications, so that no caller can make the server call a URL."""
        raise errors.PushNotificationNotSupportedError

    on_create_task_push_notification_config = _no_push
    on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = _no_push
    on_delete_task_push_notification_config = _no_push

    async def on_get_extended_agent_card(
        self, params: object, context: ServerCallContext
    ) -> NoReturn:
        raise errors.UnsupportedOperationError("There is no extended card.")


@contextmanager
def _as_a2a_errors(params: Message) -> Iterator[None]:
    try:
        with hide_internal_errors(errors.A2AError):
            validate_proto_required_fields(params)
            yield
    except RequestError as error:
        raise _ERRORS[type(error)](str(error)) from None
