import asyncio
import os
import select
import socket
import subprocess
from pathlib import Path

import pytest
from tools.sites import (
    NOTHING,
    accepts_nothing_found,
    forbidden,
    lookups,
    needs,
    page,
    redirect,
    site,
    team_with,
    told,
    use,
)

import signoff
from signoff import Team, Worker
from signoff.core.errors import UsageError
from signoff.testing import ScriptedModel, call
from signoff.tools import http
from support import finds_nothing

__all__ = ["forbidden", "lookups", "site"]

SHOP = """<!doctype html><title>Shop</title><p id=note></p>
<script>note.textContent = "Made by a " + "script."</script>
<form action=/order>
  <label>Your name <input name=who autocomplete=name></label>
  <input type=password placeholder=PIN value=1234> <input type=hidden name=h value=1>
  <label>Tea <select name=tea><option>Green<option>Black</select></label>
  <label><input type=checkbox name=gift> Gift</label> <button>Order</button>
</form>
<button onclick="fetch('/stock').then(r => r.text()).then(t => note.textContent = t)">More</button>
<a href=/help target=_blank>More</a> <a href=/help hidden>Unseen</a> <iframe src=/help></iframe>"""


def browser(site):
    return {"use": "browser", "allow": [site.host]}


def visits(site, path):
    return sum(asked.partition("?")[0] == path for asked, _ in site.requests)


def processes():
    """The parent and the command line of each living process, by its id."""
    listing = subprocess.check_output(["ps", "axww", "-o", "pid=,ppid=,stat=,args="], text=True)
    rows = (line.split(None, 3) for line in listing.splitlines())
    return {int(row[0]): (int(row[1]), row[3]) for row in rows if not row[2].startswith("Z")}


def browsing():
    """The command lines of Playwright's and Chromium's processes that descend from this one."""
    every, family = processes(), {os.getpid()}
    while born := {pid for pid, (parent, _) in every.items() if parent in family} - family:
        family |= born
    lines = {pid: every[pid][1] for pid in family - {os.getpid()}}
    return {pid: line for pid, line in lines.items() if "playwright" in line}


@pytest.fixture(autouse=True)
def no_traffic_of_its_own(lookups):
    yield
    assert set(lookups) <= {"127.0.0.1", "localhost"}


@needs("chromium")
def test_controls_with_one_label_are_told_apart_by_their_rows(site):
    rows = "".join(f"<tr><td>{tea}<td><button>Buy</button>" for tea in ("Green", "Black"))
    site.pages = {"/": page(f"<table>{rows}</table><li><a href=/>Home</a> page")}
    (shown,) = use(browser(site), call("open_page", url=site.url))
    assert '"Buy" (in: Green Buy)\n- button "Buy (2)" (in: Black Buy)' in shown
    assert shown.endswith('- link "Home"')


@needs("chromium")
def test_a_long_text_is_given_again_only_if_it_changes(site):
    form = "<input name=who><button onclick=\"this.after('Sent.')\">Send</button>"
    site.pages = {"/": page(f"<p>{'Terms apply. ' * 100}</p>{form}")}
    _, typed, sent, read = use(
        browser(site),
        call("open_page", url=site.url),
        call("type_text", name="who", text="Ann"),
        call("click", name="Send"),
        call("read_page"),
    )
    assert (
        "Terms" not in typed
        and 'has not changed.]\n\nTo click or fill:\n- field "who": Ann' in typed
    )
    assert "Terms" in sent and "Sent." in sent and read == sent


@needs("chromium")
def test_a_page_is_opened_read_filled_and_clicked(site):
    site.pages = {"/": page(SHOP), "/stock": page("Nine left."), "/help": page("<p>Ask us.")}
    site.pages["/order"] = page("<p>Thank you.")
    opened, missed, more, _, _, filled, ordered, _, popup, again = use(
        browser(site),
        call("open_page", url=site.url),
        call("click", name="Ordre"),
        call("click", name="More"),
        call("type_text", name="Tea", text="Black"),
        call("click", name="gift"),
        call("type_text", name="Your name", text="A & B"),
        call("click", name="Order"),
        call("open_page", url=site.url),
        call("click", name="More (2)"),
        call("read_page"),
    )
    assert opened.startswith(f"Title: Shop\nURL: {site.url}/\n\nMade by a script.")
    assert opened.endswith(
        'Ask us.\n\nTo click or fill:\n- field "Your name"\n- field "PIN"\n'
        '- choice "Tea": Green; of Green, Black\n- checkbox "Gift"\n'
        '- button "Order"\n- button "More"\n- link "More (2)"'
    )
    assert missed.startswith("Nothing was done.") and "Did you mean 'Order'?" in missed
    assert "Nine left." in more and '"Your name": A & B' in filled and '"Gift": checked' in filled
    assert ordered == f"URL: {site.url}/order?who=A+%26+B&h=1&tea=Black&gift=on\n\nThank you."
    assert popup == again == f"URL: {site.url}/help\n\nAsk us."


@needs("chromium")
def test_nothing_on_a_page_reaches_a_forbidden_address_a_file_or_the_disk(site, forbidden):
    own, there = Path("own.txt").resolve(), forbidden.url
    own.write_text("Mine.")
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        site.pages = {"/away": redirect(there), "/zip": page("PK", "application/zip")}
        site.pages["/"] = page(f"""<p>Here.</p><img src={there}><img src=/away>
            <link rel=preconnect href={there}><iframe src=http://localhost:{forbidden.server_port}>
            </iframe><a href={own.as_uri()}>File</a> <a href={there} target=_blank>Popup</a>
            <script>
            new WebSocket("ws://{forbidden.host}"); navigator.sendBeacon("{there}")
            new Worker(URL.createObjectURL(new Blob(['fetch("{there}")'])))
            const stun = {{urls: "stun:127.0.0.1:{udp.getsockname()[1]}"}}
            const peer = new RTCPeerConnection({{iceServers: [stun]}})
            peer.createDataChannel("a"); peer.setLocalDescription()
            </script>""")
        direct, redirected, file, download, busy, linked, popup = use(
            browser(site),
            *(call("open_page", url=url) for url in (there, f"{site.url}/away", own.as_uri())),
            *(call("open_page", url=site.url + path) for path in ("/zip", "/")),
            *(call("click", name=name) for name in ("File", "Popup")),
        )
        assert select.select([udp], [], [], 0)[0] == []
    refusal = f"{forbidden.host} is not a public address"
    assert direct.startswith(f"Error: {refusal}") and redirected == direct
    assert "http:// or https://" in file and "downloads are off" in download
    assert "Here." in busy and refusal in busy.partition("Not loaded:")[2]
    assert "Mine." not in linked and popup.startswith("Error: ") and refusal in popup


@needs("chromium")
def test_attempts_share_one_browser_but_no_cookie_and_it_ends_with_the_run(site):
    seen = {}

    def visit(request):
        seen.update(browsing())
        return page(f"<p>Cookie: {request.headers['Cookie']}", Set_Cookie="seen=1")

    async def both(ctx):
        await ctx.delegate("first", "a")
        return await ctx.delegate("second", "b")

    site.pages["/"] = visit
    workers = {name: Worker(tools=[browser(site)], attempts=1) for name in "ab"}
    model = ScriptedModel(
        search=finds_nothing, work=[*[call("open_page", url=site.url)] * 2, NOTHING] * 2
    )
    signoff.run("Look.", team=Team(topology=both, workers=workers, accept=[bool]), model=model)
    cookies = [headers["Cookie"] for path, headers in site.requests if path == "/"]
    assert cookies == [None, "seen=1"] * 2
    assert sum("--headless" in line and "--type=" not in line for line in seen.values()) == 1
    assert not seen.keys() & processes().keys()


@needs("chromium")
def test_after_a_resume_no_click_is_repeated_to_get_the_page_back(site):
    site.pages = {"/": page("<a href=/next>Next</a>"), "/next": page("<a href=/>Back</a>")}
    start, onward = call("open_page", url=site.url), call("click", name="Next")
    team = team_with(browser(site))
    later = [call("click", name="Back"), call("read_page"), start, NOTHING]
    model = ScriptedModel(search=finds_nothing, work=[start, onward, *later])
    stopped = signoff.run("Look.", team=team, model=model, budget={"tool_calls": 2})
    signoff.resume(stopped.run, team=team, model=model, budget={"tool_calls": 9})
    _, _, clicked, read, last = told(model)
    assert "gone when a run is resumed" in clicked and read.startswith("Error: No page is open.")
    assert last.endswith('link "Next"') and visits(site, "/next") == 1


@needs("chromium")
@pytest.mark.parametrize(("price", "orders"), [(4, 1), (40, 0)])
def test_an_approved_click_is_made_if_the_page_still_reads_the_same(site, price, orders):
    site.pages = {"/": page("It costs 4. <a href=/buy>Buy</a>"), "/buy": page("<p>Sold.")}
    team = team_with(browser(site) | {"labels": ["private"]})
    model = ScriptedModel(
        search=finds_nothing,
        work=[call("open_page", url=site.url), call("click", name="Buy"), NOTHING],
    )
    result = signoff.run("Buy.", team=team, model=model)
    for shown in (4, price):
        site.pages["/"] = page(f"It costs {shown}. <a href=/buy>Buy</a>")
        signoff.Ledger().answer(result.run, {result.questions[0].id: "approve"})
        result = signoff.resume(result.run, team=team, model=model)
    assert visits(site, "/buy") == orders
    assert ("first opened again" if orders else "not as you last saw it") in told(model)[-1]


@needs("chromium")
def test_a_later_attempt_does_not_send_a_form_that_only_the_earlier_one_filled(site):
    site.pages = {"/": page("<form action=/send><input name=who><button>Send</button></form>")}
    fill = [call("open_page", url=site.url), call("type_text", name="who", text="Me")]
    asks = {"status": "blocked", "reason": "Shall I send it?"}
    model = ScriptedModel(
        search=finds_nothing, work=[*fill, asks, *fill, call("click", name="Send"), NOTHING]
    )
    team = team_with(browser(site))
    asked = signoff.run("Send.", team=team, model=model)
    signoff.Ledger().answer(asked.run, {asked.questions[0].id: "Yes."})
    signoff.resume(asked.run, team=team, model=model)
    assert "not as you last saw it" in told(model)[-1] and not visits(site, "/send")


@needs("chromium")
def test_a_page_that_hangs_is_closed_and_the_browser_goes_on(site, monkeypatch):
    site.pages = {"/": page("<p>Fine."), "/hang": page("<script>for (;;);</script>")}

    def script(request):
        turn = sum(message.role == "tool" for message in request.messages)
        monkeypatch.setattr(http, "SECONDS", 30 if turn else 0.5)
        return [
            call("open_page", url=f"{site.url}/hang"),
            call("open_page", url=site.url),
            NOTHING,
        ][turn]

    model = ScriptedModel(search=finds_nothing, work=script)
    signoff.run("Look.", team=team_with(browser(site)), model=model)
    hung, fine = told(model)
    assert "took more than 0.5 s, and was closed" in hung and fine.endswith("Fine.")


@needs("chromium")
def test_a_run_that_is_interrupted_during_the_launch_leaves_no_process(site):
    async def interrupt():
        model = ScriptedModel(search=finds_nothing, work=[call("open_page", url=site.url), NOTHING])
        run = asyncio.create_task(signoff.arun("Look.", team=team_with(browser(site)), model=model))
        while not (run.done() or browsing()):
            await asyncio.sleep(0.02)
        assert run.cancel()
        await asyncio.wait([run])
        assert browsing() == {}

    asyncio.run(interrupt())


@needs("chromium")
def test_the_browser_starts_only_for_a_page(site):
    seen = []
    model = ScriptedModel(search=finds_nothing, work=lambda _: seen.append(browsing()) or NOTHING)
    signoff.run("Look.", team=team_with(browser(site)), model=model)
    assert seen[0] == {}


def test_without_chromium_the_run_says_how_to_get_it(site, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UsageError, match="Install Chromium"):
        use(browser(site))


@needs("chromium")
@pytest.mark.parametrize(("text", "accepted"), [("Short.", True), ("😀" * 6, False)])
def test_nothing_is_not_found_in_a_page_that_was_cut(site, monkeypatch, text, accepted):
    monkeypatch.setattr("signoff.tools.browser.tab.MAX_CHARACTERS", 10)
    site.pages["/"] = page(f"<meta charset=utf-8>{text}")
    assert accepts_nothing_found(browser(site), call("open_page", url=site.url)) == accepted
