"""Tasks by the page, the latest to change first."""

from a2a.types import a2a_pb2 as a2a
from a2a.utils import task as paging
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE

from signoff.server.a2a import tasks
from signoff.server.host import Heading, Host
from signoff.server.refusals import Invalid


def page(host: Host, asked: a2a.ListTasksRequest) -> a2a.ListTasksResponse:
    size = asked.page_size if asked.HasField("page_size") else DEFAULT_LIST_TASKS_PAGE_SIZE
    paging.validate_page_size(size)
    paging.validate_history_length(asked)
    places = (_place(heading) for heading in host.headings() if _matches(heading, asked))
    rest = found = sorted(places, key=paging.ListTasksCursor.sort_key, reverse=True)
    if asked.page_token:
        if (last := paging.decode_list_tasks_cursor(asked.page_token)) is None:
            raise Invalid("That pageToken is not one of this server's. Give a nextPageToken.")
        rest = [place for place in found if place.sort_key() < last.sort_key()]
    shown = (
        tasks.task(host, host.find(place.task_id), with_artifacts=asked.include_artifacts)
        for place in rest[:size]
    )
    return a2a.ListTasksResponse(
        tasks=[paging.apply_history_length(task, asked) for task in shown],
        next_page_token=paging.encode_list_tasks_cursor(rest[size - 1]) if rest[size:] else "",
        page_size=size,
        total_size=len(found),
    )


def _place(heading: Heading) -> paging.ListTasksCursor:
    return paging.ListTasksCursor(tasks.timestamp(heading.at).ToNanoseconds(), heading.run)


def _matches(heading: Heading, asked: a2a.ListTasksRequest) -> bool:
    since = asked.status_timestamp_after.ToNanoseconds()
    return (
        asked.context_id in ("", tasks.context_of(heading))
        and asked.status in (a2a.TASK_STATE_UNSPECIFIED, tasks.STATES[heading.phase])
        and tasks.timestamp(heading.at).ToNanoseconds() >= since
    )
