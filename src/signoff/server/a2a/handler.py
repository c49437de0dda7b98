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

from signoff.server.a2a import listing, reading, tasks
from signoff.server.host import Host, id_taken
from signoff.server.refusals import Invalid, Refusal, Unavailable, Unknown, Untimely, discreet
from signoff.server.watch import ENDED, UNDER_WAY, Watch

_ERRORS: dict[type[Refusal], type[errors.A2AError]] = {
    Invalid: errors.InvalidParamsError,
    Unknown: errors.TaskNotFoundError,
    Untimely: errors.UnsupportedOperationError,
    Unavailable: errors.InternalError,
}


@contextmanager
def _answering(params: Message) -> Iterator[None]:
    try:
        with discreet(errors.A2AError):
            validate_proto_required_fields(params)
            yield
    except Refusal as refusal:
        raise _ERRORS[type(refusal)](str(refusal)) from None


def _plain(answers: dict[str, str]) -> dict[str, str]:
    """A choice is recorded in lower case, without the space around it."""
    return {name: text.strip().lower() for name, text in answers.items()}


class Handler(RequestHandler):
    def __init__(self, host: Host) -> None:
        self._host = host

    async def on_message_send(
        self, params: a2a.SendMessageRequest, context: ServerCallContext
    ) -> a2a.Task:
        with _answering(params):
            async for watch in self._host.follow(await self._receive(params, context)):
                if params.configuration.return_immediately or watch.phase not in UNDER_WAY:
                    break
            return apply_history_length(tasks.task(self._host, watch), params.configuration)

    async def on_message_send_stream(
        self, params: a2a.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with _answering(params):
            run = await self._receive(params, context)
            async for event in self._events(run, past_questions=False):
                if isinstance(event, a2a.Task):
                    event = apply_history_length(event, params.configuration)
                yield event

    async def on_subscribe_to_task(
        self, params: a2a.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with _answering(params):
            if self._host.find(params.id).phase in ENDED:
                raise Untimely("The task has ended. Get it instead.")
            async for event in self._events(params.id, past_questions=True):
                yield event

    async def on_get_task(self, params: a2a.GetTaskRequest, context: ServerCallContext) -> a2a.Task:
        with _answering(params):
            validate_history_length(params)
            return apply_history_length(tasks.task(self._host, self._host.find(params.id)), params)

    async def on_list_tasks(
        self, params: a2a.ListTasksRequest, context: ServerCallContext
    ) -> a2a.ListTasksResponse:
        with _answering(params):
            return listing.page(self._host, params)

    async def on_cancel_task(
        self, params: a2a.CancelTaskRequest, context: ServerCallContext
    ) -> a2a.Task:
        with _answering(params):
            try:
                await self._host.cancel(self._host.find(params.id))
            except Untimely as refusal:
                raise errors.TaskNotCancelableError(str(refusal)) from None
            return tasks.task(self._host, self._host.find(params.id))

    async def _receive(self, params: a2a.SendMessageRequest, context: ServerCallContext) -> str:
        """Start a run or answer one, and give its id."""
        message = params.message
        validate_history_length(params.configuration)
        if params.configuration.HasField("task_push_notification_config"):
            raise errors.PushNotificationNotSupportedError
        attached = tracing.attach(extract(context.state["headers"]))
        try:
            watch = self._host.find(message.task_id) if message.task_id else None
            if watch and message.context_id not in ("", tasks.context_of(watch)):
                raise Invalid(
                    "The task belongs to another context. Give its own contextId, or none."
                )
            if watch and message.message_id != watch.caller.message:
                self._answer(watch, message)
                return watch.run
            return await self._host.start(*reading.request(message))
        finally:
            tracing.detach(attached)

    def _answer(self, watch: Watch, message: a2a.Message) -> None:
        host = self._host
        if heard := host.heard(watch, message.message_id):
            if _plain(reading.answers(message, next(iter(heard)))) != _plain(heard):
                raise id_taken(message.message_id)
            return
        if watch.phase in ENDED:
            raise Untimely("The task has ended. To start another, send a message with no taskId.")
        if not (questions := host.questions(watch)):
            raise Untimely("The task has no open question.")
        answers = reading.answers(message, tasks.next_question(host, questions).id)
        host.answer(watch, answers, message.message_id)

    async def _events(self, run: str, *, past_questions: bool) -> AsyncGenerator[Event]:
        """The task as it is, and then what changes. So a new stream makes up for a dropped one."""
        told = None
        async for watch in self._host.follow(run):
            # All at once, since the run goes on while an event is sent.
            task, pauses = tasks.task(self._host, watch), watch.phase not in UNDER_WAY
            news = task.status.state, [*task.status.message.parts]
            if told is None:
                yield task
            elif news != told:
                ids: dict[str, Any] = {"task_id": task.id, "context_id": task.context_id}
                for artifact in task.artifacts:
                    yield a2a.TaskArtifactUpdateEvent(artifact=artifact, last_chunk=True, **ids)
                yield a2a.TaskStatusUpdateEvent(status=task.status, **ids)
            if pauses and not past_questions:
                return
            told = news

    async def _no_push(self, params: object, context: ServerCallContext) -> NoReturn:
        """A caller never names a URL that the server would call."""
        raise errors.PushNotificationNotSupportedError

    on_create_task_push_notification_config = _no_push
    on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = _no_push
    on_delete_task_push_notification_config = _no_push

    async def on_get_extended_agent_card(
        self, params: object, context: ServerCallContext
    ) -> NoReturn:
        raise errors.UnsupportedOperationError("There is no extended card.")
