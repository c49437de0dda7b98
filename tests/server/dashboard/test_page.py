"""The page, in Chromium."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from outputs import leases
from playwright.sync_api import expect
from server.dashboard.desks import BIG, MARKUP, SHOP, apart, gated_team
from server.serving import TOKEN
from tools.sites import needs

from support import write

pytestmark = needs("chromium")


def test_a_live_run_is_watched_approved_and_seen_to_finish(page, desk, tmp_path):
    gate, team = tmp_path / "gate", gated_team(tmp_path)
    with ThreadPoolExecutor(1) as elsewhere:
        mail = {"mail": "ends in 2033"}
        elsewhere.submit(desk.run, "ends in 2031", f"wait {gate}", named=mail, team=team, id="live")
        try:
            page.locator("a[href='#/runs/live']").click()
            expect(page.locator(".verdict")).to_contain_text("Running")
            grid = page.get_by_role("img", name="Coverage")
            expect(grid).to_have_accessible_name("Coverage: 1 missing, 1 open, 1 accepted")
        finally:
            gate.touch()
    expect(page.locator(".verdict")).to_contain_text("Not signed off: it waits for an answer")
    expect(page.locator(".action")).to_contain_text('"mail"')
    page.get_by_role("button", name="Approve").click()
    expect(page.locator(".verdict strong")).to_have_text("Signed off")
    expect(grid).to_have_accessible_name("Coverage: 3 accepted")
    assert desk.ledger.result("live").status == "complete"


def test_a_run_is_started_waived_resumed_and_downloaded(page, desk):
    files = [write("a.txt", "It ends in 2031"), write("b.txt", "invent it")]
    page.keyboard.press("n")
    page.get_by_label("Goal").fill("When do they end?")
    page.get_by_label("Files").first.set_input_files(files)
    page.get_by_role("button", name="Estimate").click()
    page.get_by_role("button", name="Start").click()
    expect(page.locator(".verdict")).to_contain_text("Not signed off: partial")
    expect(page.get_by_role("listitem").first).to_contain_text("Missingb.txt")
    page.get_by_role("button", name="Waive b.txt").click()
    page.get_by_label("Why can the run").fill("It was sold.")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Resume").click()
    page.get_by_role("dialog").get_by_role("button", name="Resume").click()
    expect(page.locator(".verdict strong")).to_have_text("Signed off, with 1 item waived")
    page.get_by_role("button", name="Download").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    assert "It was sold." in download.value.path().read_text()
    page.keyboard.press("6")
    page.get_by_role("button", name="Started: When").click()
    expect(page.locator(".verdict strong")).to_have_text("After event 1: Running")
    page.keyboard.press("]")
    expect(page.locator(".stepper")).to_contain_text("Event 2 of")
    page.get_by_role("button", name="Back to now").click()
    expect(page.locator(".verdict strong")).to_contain_text("Signed off")
    page.keyboard.press("1")
    page.get_by_role("link", name="a.txt").click()
    expect(page.locator("mark")).to_have_text("ends in 2031")


def test_markup_stays_text_and_every_view_fits_a_narrow_window(page, desk, refund):
    run = apart(desk.run, f"ask {MARKUP}", named={MARKUP: f"in {MARKUP} 2031"}, goal=MARKUP)
    done = desk.rows(f"/runs/{refund}/tasks")[0]["id"].replace("/", "%2F")
    page.set_viewport_size({"width": 360, "height": 800})
    tabs = ["", "/tasks", "/tasks/root%2F2", "/timeline", "/history"]
    places = [f"/runs/{run}{tab}" for tab in tabs]
    places += [f"/runs/{refund}/plan", f"/runs/{refund}/tasks/{done}", "/", "/workers", "/inbox"]
    for place in places:
        page.goto(f"/#{place}")
        expect(page.locator("main")).to_contain_text("reader" if place == "/workers" else MARKUP)
        expect(page.locator("[aria-busy]")).to_have_count(0)
        assert page.locator("main :is(img, script), [role=alert]").count() == 0, place
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), place
    action = page.get_by_role("form", name=f"of run {refund}").locator(".action")
    expect(action).to_contain_text(f'"order": {BIG}')
    expect(action).to_contain_text("</script>\\u202e")


def test_what_is_being_typed_outlasts_news(page, desk):
    run = apart(desk.run, "ask Which year?", "ask Which shop?")
    page.goto(f"/#/runs/{run}")
    second = page.get_by_role("form", name="q2").get_by_label("Your answer")
    second.fill("The bakery")
    desk.ledger.answer(run, {"q1": "2031"})
    expect(page.get_by_role("form")).to_have_count(1)
    expect(second).to_have_value("The bakery")
    expect(second).to_be_focused()
    page.get_by_role("button", name="Answer").click()
    expect(page.locator(".verdict strong")).to_have_text("Signed off")


def test_a_long_list_is_drawn_in_part_and_walked_by_keyboard(page, desk):
    run = apart(desk.run, *["ends in 2031"] * 249, "invent it")
    page.goto(f"/#/runs/{run}")
    rows = page.get_by_role("list", name="Items").get_by_role("listitem")
    expect(rows.first).to_contain_text("doc250")
    assert rows.count() < 50
    page.keyboard.press("j")
    page.keyboard.press("End")
    expect(page.get_by_role("link", name="doc249")).to_be_focused()
    page.locator(".grid").click(position={"x": 3, "y": 3})
    expect(page.get_by_role("link", name="doc250", exact=True)).to_be_focused()
    page.keyboard.press("/")
    page.keyboard.type("doc17")
    expect(rows).to_have_count(11)


def test_back_returns_to_the_row_and_enter_goes_from_a_search_to_its_match(page, desk):
    run = apart(desk.run, *["ends in 2031"] * 120)
    page.goto(f"/#/runs/{run}/tasks")
    expect(page.get_by_role("link", name="doc1", exact=True)).to_be_visible()
    page.keyboard.press("j")
    page.keyboard.press("End")
    expect(page.get_by_role("link", name="doc120")).to_be_focused()
    expect(page.get_by_role("link", name="doc120")).to_be_in_viewport()
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="doc120")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("link", name="doc120")).to_be_focused()
    page.keyboard.press("/")
    page.keyboard.type("doc77")
    expect(page.get_by_role("listitem")).to_have_count(1)
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="doc77")).to_be_focused()
    page.keyboard.press("4")
    expect(page.locator("a.span[tabindex='-1']")).to_have_count(120)
    page.keyboard.press("[")
    expect(page.locator(".verdict strong")).to_contain_text("After event")


def test_a_blocked_task_has_its_question_and_resume_waits_for_an_answer(page, desk):
    run = apart(desk.run, "ask Which year?", "ask Which shop?")
    page.goto(f"/#/runs/{run}/tasks/root%2F2")
    expect(page.get_by_role("link", name="See 2 questions")).to_be_visible()
    expect(page.get_by_role("form")).to_contain_text("Which shop?")
    expect(page.get_by_role("button", name="Resume")).to_have_count(0)
    page.get_by_label("Your answer").fill("The bakery")
    page.get_by_role("button", name="Answer").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()


def test_a_plans_step_leads_to_its_task(page, refund):
    page.goto(f"/#/runs/{refund}/plan")
    page.get_by_role("row", name="Refund it.").get_by_role("link", name="Blocked").click()
    expect(page.get_by_role("heading", name="Refund it.")).to_be_visible()


def test_a_wrong_task_or_event_leads_back_into_its_run(page, refund):
    for place, way in [("/none", "All tasks"), ("?at=9999", "Back to now")]:
        page.goto(f"/#/runs/{refund}/tasks{place}")
        page.get_by_role("link", name=way).click()
        expect(page.get_by_role("link", name="Refund it.")).to_be_visible()


def test_a_server_that_is_away_is_reported_once(page):
    page.context.set_offline(True)
    page.keyboard.press("w")
    expect(page.locator(".empty.bad")).to_have_count(2)
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer.")
    assert page.locator(".brand img").evaluate("logo => logo.naturalWidth") > 0
    page.context.set_offline(False)
    expect(page.get_by_role("heading", name="Costliest tasks")).to_be_visible()


def test_a_wrong_address_and_a_wrong_token_are_explained(page):
    page.goto("/#/runs/none")
    expect(page.get_by_role("alert")).to_contain_text("There is no run 'none'.")
    page.goto("/#token=wrong")
    expect(page.get_by_role("alert")).to_contain_text("refused that token")
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Runs", exact=True)).to_be_visible()


# Nothing moves under the pointer


def gated(desk, *names):
    return apart(desk.run, named=dict.fromkeys(names, "pay 40"), team=gated_team(desk.folder))


def question(page, run, name):
    return page.locator(f"[aria-label$=' {name} of run {run}']")


def aim_at(button):
    button.hover()
    return button.bounding_box()


def unanswered(desk, run):
    return [one["id"] for one in desk.rows(f"/runs/{run}/questions")]


def test_a_click_approves_what_was_read_whatever_the_inbox_learns(page, desk):
    read, above = gated(desk, "mail1", "mail2"), gated(desk, "mail1")
    page.goto("/#/inbox")
    approve = question(page, read, "q2").get_by_role("button", name="Approve")
    place, other = aim_at(approve), question(page, above, "q1").bounding_box()
    desk.ledger.answer(above, {"q1": "deny"})
    desk.ledger.answer(read, {"q1": "deny"})
    new = gated(desk, "mail1")
    expect(question(page, new, "q1")).to_be_attached()
    expect(question(page, read, "q1")).to_contain_class("settled")
    assert (approve.bounding_box(), question(page, above, "q1").bounding_box()) == (place, other)
    page.mouse.down()
    page.mouse.up()
    expect(question(page, read, "q2")).to_contain_class("settled")
    assert (unanswered(desk, read), unanswered(desk, new)) == ([], ["q1"])
    page.get_by_role("button", name="Tidy up").click()
    expect(question(page, read, "q2")).to_have_count(0)
    expect(page.get_by_role("form").first).to_have_accessible_name(f"Approval q1 of run {new}")


@pytest.mark.parametrize("view", ["/inbox", "/runs/{}"])
@pytest.mark.parametrize("by", ["pointer", "key"])
def test_pressing_again_after_an_answer_answers_nothing_more(page, desk, view, by):
    run = gated(desk, "mail1", "mail2")
    page.goto(f"/#{view.format(run)}")
    approve = question(page, run, "q1").get_by_role("button", name="Approve")
    aim_at(approve)
    approve.focus()
    place = question(page, run, "q2").bounding_box()

    def press():
        if by == "key":
            page.keyboard.down("Enter")
        else:
            page.mouse.down()
            page.mouse.up()

    press()
    expect(question(page, run, "q1")).to_contain_class("settled")
    expect(question(page, run, "q1")).to_be_focused()
    press()
    assert question(page, run, "q2").bounding_box() == place
    assert unanswered(desk, run) == ["q2"]


def test_a_question_stays_put_when_the_lines_above_it_change(page, desk, tmp_path):
    gate, team = tmp_path / "gate", gated_team(tmp_path)
    with ThreadPoolExecutor(1) as elsewhere:
        elsewhere.submit(desk.run, f"wait {gate}", named={"mail": "pay"}, team=team, id="steady")
        try:
            page.locator("a[href='#/runs/steady']").click()
            expect(page.locator(".verdict")).to_contain_text("Running, with 1 open question")
            approve = page.get_by_role("button", name="Approve")
            place = aim_at(approve)
        finally:
            gate.touch()
    expect(page.locator(".verdict")).to_contain_text("it waits for an answer")
    assert approve.bounding_box() == pytest.approx(place, abs=1)


def test_a_waive_button_keeps_its_item_until_the_pointer_leaves(page, desk):
    run = apart(desk.run, "invent it", "invent it")
    page.goto(f"/#/runs/{run}")
    first = page.get_by_role("button", name="Waive doc1")
    place = aim_at(first)
    with page.expect_response(lambda response: "/items" in response.url):
        desk.ledger.waive(run, "doc1", "It was sold.")
    expect(page.get_by_role("img", name="1 waived")).to_be_visible()
    assert first.bounding_box() == pytest.approx(place, abs=1)
    page.mouse.move(5, 5)
    expect(first).to_have_count(0)


def test_a_key_that_is_held_down_does_not_confirm_the_dialog_that_it_opens(page, desk):
    run = apart(desk.run, "invent it")
    page.goto(f"/#/runs/{run}")
    page.get_by_role("button", name="Resume").focus()
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    for _ in range(3):
        page.keyboard.down("Enter")
    page.get_by_role("dialog").get_by_role("button", name="Back").click()
    assert posts == []


def test_a_button_allows_a_worker_for_the_rest_of_the_run(page, desk, tmp_path):
    keys = "effects: none, labels: [untrusted, private, acts]"
    workers = f"workers:\n  payer: {{python: '{SHOP}:read', {keys}}}"
    team = write(tmp_path / "payer.yaml", f"topology: fanout\n{workers}")
    run = apart(desk.run, "To Swift Freight\npay 40", "pay 50", team=str(team))
    page.set_viewport_size({"width": 360, "height": 800})
    page.goto(f"/#/runs/{run}")
    first = question(page, run, "q1")
    expect(first.locator(".quoted")).to_contain_text("> To Swift Freight\n> pay 40")
    always = first.get_by_role("button", name="Always allow the worker payer in this run")
    expect(always).to_be_visible()
    always.scroll_into_view_if_needed()
    expect(always).to_be_in_viewport(ratio=1)
    always.click()
    expect(page.locator(".verdict strong")).to_have_text("Signed off")


def test_open_cells_and_unread_parts_are_shown_and_a_part_can_be_waived(page, desk):
    run = apart(leases.run, ledger=desk.ledger.location, id="cells").run
    page.goto(f"/#/runs/{run}")
    wrong, scan = (page.get_by_role("listitem").filter(has_text=n).first for n in ("wrong", "scan"))
    expect(wrong).to_contain_text("Open: rent")
    expect(scan).to_contain_text("Missing")
    page.get_by_role("button", name="Waive scan.pdf").click()
    expect(page.get_by_label("What to do without")).to_have_value("Only scan.pdf (page 2)")
    page.get_by_label("Why can the run").fill("It is blank.")
    page.keyboard.press("Enter")
    page.mouse.move(0, 0)  # the list holds still under the pointer
    expect(scan).to_contain_text("Accepted")
    expect(scan).to_contain_text("scan.pdf was not read whole: page 2")
    page.get_by_role("link", name="scan.pdf", exact=True).click()
    expect(page.get_by_role("row").filter(has_text="page 2")).to_contain_text("It is blank.")
    page.go_back()
    page.get_by_role("link", name="wrong.txt", exact=True).click()
    rent = page.get_by_role("row").filter(has_text="Proposed: 4242")
    expect(rent.get_by_role("cell").nth(1)).to_have_text("Open")
