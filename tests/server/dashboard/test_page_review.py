"""The Review tab, New run and a written answer, in Chromium."""

import re
from pathlib import Path

import projects
import pytest
from confined import needs_sandbox
from inputs.test_documents import pdf, says
from pdfs import encoded
from PIL import Image
from playwright.sync_api import expect
from server.dashboard import tables
from server.dashboard.desks import MARKUP, Desk, apart
from server.serving import TOKEN, in_thread
from tools.sites import needs
from topologies.supervising import plan, staff
from topologies.test_criteria import BUSINESS, SECURITY, STUCK, ruling

import signoff
from signoff import Item
from signoff.core.schemas import TEXT, record_of
from signoff.server import http
from signoff.testing import ScriptedModel
from support import MET, fanout, model_server, safe, write

pytestmark = needs("chromium")

LEASE = pdf(*[says("Other terms.")] * 4, says(*tables.lease("Ada Finch", 900).splitlines()))


def review(page, desk, *files, **options):
    page.goto(f"/#/runs/{(run := apart(tables.run, desk, *files, **options))}/review")
    expect(page.locator(".value")).to_be_visible()
    return run


def shows(page, item, field):
    expect(page.locator(".panel:not([aria-busy]) h2")).to_have_text(f"{field}{item}")


def test_an_audit_of_59_cells_is_done_with_the_keyboard_alone(page, desk):
    run = review(page, desk, count=67, max_wrong=0.05)
    expect(page.get_by_role("button", name="Audit")).to_be_visible()
    page.keyboard.press("a")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.locator(".audit-bar")).to_contain_text("at most 5% of the 134 filled cells")
    expect(page.locator(".sheet [aria-selected]:not(.other)")).to_be_visible()
    for done in range(59):
        page.wait_for_function(
            """(done) => document.querySelector(".panel:not([aria-busy]) .reader .current")
              && document.querySelector(".audit-bar").innerText.includes(`: ${done} of 59`)""",
            arg=done,
        )
        page.keyboard.press("y")
    expect(page.locator(".audit-bar")).to_contain_text("Audit passed59 of 134 cells checked")
    expect(page.locator(".verdict strong")).to_contain_text("Signed off")
    assert len(desk.ledger.result(run).marks) == 59


def test_cells_are_marked_corrected_and_sent_back_by_key(page, desk):
    run = review(page, desk, count=3)
    page.keyboard.down("y")
    shows(page, "lease-1", "rent")
    page.keyboard.down("y")  # it is still held down
    page.keyboard.up("y")
    page.keyboard.press("c")
    page.keyboard.type("lots\n")
    expect(page.locator(".said-last")).to_contain_text("does not fit")
    page.get_by_label("The right value").fill("$2,400")
    page.keyboard.press("Enter")
    shows(page, "lease-2", "tenant")
    page.keyboard.press("Space")
    shows(page, "lease-2", "rent")
    page.keyboard.press("b")
    page.keyboard.type("Look again.\n")
    shows(page, "lease-3", "tenant")
    page.keyboard.press("u")
    expect(page.locator(".cell-card")).to_contain_text("sent back “998”: Look again.")
    expect(page.get_by_role("gridcell", name="998 Open")).to_be_visible()
    marks = [(one.item, one.verdict, one.value) for one in desk.ledger.result(run).marks]
    assert marks == [
        ("lease-1", "right", "Shop 1"),
        ("lease-1", "value", 2400),
        ("lease-2", "wrong", 998),
    ]


def test_an_open_menu_takes_the_keys_and_escape_closes_it(page, desk):
    run = review(page, desk, count=1)
    page.get_by_role("button", name="Download").click()
    page.keyboard.press("y")
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Excel")).to_be_hidden()
    assert desk.ledger.result(run).marks == []


def test_the_grid_is_sorted_filtered_searched_and_crossed(page, desk):
    odd = Item(id=MARKUP, text=tables.lease(MARKUP, 13))
    review(page, desk, odd, count=300)
    expect(page.locator(".reader .current")).to_have_text(f"The tenant is {MARKUP}.")
    page.keyboard.press("Control+End")
    shows(page, "lease-300", "rent")
    expect(page.locator("[aria-selected]")).to_be_in_viewport()
    assert page.get_by_role("row").count() < 60
    page.get_by_role("columnheader", name="rent").get_by_role("button").click()
    expect(page.get_by_role("rowheader").nth(1)).to_have_text("lease-300")
    page.get_by_role("button", name=re.compile("^Open")).click()
    expect(page.get_by_role("rowheader")).to_have_text([MARKUP])
    expect(page.locator(".quotes [aria-current]")).to_contain_text("Not in the source")
    expect(page.locator(".value")).to_have_text("Proposed13")
    page.get_by_role("button", name=re.compile("^All")).click()
    page.keyboard.press("/")
    page.keyboard.type("shop 299\n")
    expect(page.get_by_role("rowheader")).to_have_text(["lease-299"])
    shows(page, "lease-299", "tenant")
    page.reload()
    shows(page, "lease-299", "tenant")


def test_a_pdf_opens_at_its_page_until_the_file_changes(page, desk):
    review(page, desk, tables.saved("a.pdf", LEASE))
    fifth = page.locator(".page").nth(4)
    expect(fifth.locator("mark.current")).to_be_in_viewport()
    expect(fifth.get_by_role("img", name="Page 5")).to_be_visible()
    page.keyboard.press("f")
    page.keyboard.type("other TERMS")
    expect(page.locator(".source-bar")).to_contain_text("1 of 4")
    page.keyboard.press("Enter")
    expect(page.locator(".page").nth(1).locator("mark.current")).to_be_in_viewport()
    page.keyboard.press("Escape")
    page.keyboard.press("p")
    expect(page.locator(".document .current")).to_have_text("Other terms")
    Path("a.pdf").write_bytes(LEASE.replace(b"Finch", b"Other"))
    page.reload()
    expect(page.locator(".notices")).to_contain_text("has changed since the run read it")
    expect(page.locator(".document .current")).to_have_text("The tenant is Ada Finch.")


def test_a_picture_is_shown_as_the_run_has_it(page, desk):
    def look(brief):
        return {"result": "May", "evidence": [{"source": "a.png", "quote": "May"}]}

    name = tables.saved("a.png", encoded(Image.new("L", (100, 300)), format="png"))
    review(page, desk, name, team=fanout(safe(look, checks=[lambda *_: None])))
    expect(picture := page.get_by_role("img", name="Page 1")).to_be_visible()
    size = picture.bounding_box()
    assert size["height"] / size["width"] == pytest.approx(3, abs=0.02)
    expect(page.locator(".notices")).to_contain_text("cannot look for a quote")


def test_in_a_narrow_window_a_cell_opens_over_the_grid_deep_in_a_long_text(page, desk):
    page.set_viewport_size({"width": 360, "height": 740})
    long = Item(id="long", text="\U0001f600 filler\n" * 20_000 + tables.lease("Ada", 5))
    page.goto(f"/#/runs/{apart(tables.run, desk, long)}/review")
    expect(page.locator(".reader .current")).to_be_attached()
    page.get_by_role("gridcell", name="Ada").click()
    expect(page.locator(".reader .current")).to_have_text("The tenant is Ada.")
    expect(page.locator(".reader .current")).to_be_in_viewport()
    expect(page.get_by_role("button", name="Next", exact=True)).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Back to the grid").click()
    expect(page.get_by_role("grid")).to_be_focused()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.fixture
def modelled(browser, tmp_path):
    """A page on a server whose default team has a model."""
    with (
        model_server(tables.respond) as server,
        in_thread(None, tmp_path, options={"model": server.model()}) as agent,
        browser.new_context(base_url=agent.url) as context,
    ):
        (page := context.new_page()).goto(f"/#token={TOKEN}")
        yield page, Desk(agent, tmp_path), server


def test_a_folder_is_estimated_started_once_and_given_another_column(modelled):
    page, desk, server = modelled
    write(Path("room/old/b.txt"), tables.lease("Bo", 5))
    write(Path("room/.big"), "x" * 2 * http.MAX_BYTES)
    tables.saved("room/a.pdf", LEASE)
    page.get_by_role("button", name="New run").click()
    form = page.get_by_role("dialog")
    form.get_by_label("Goal").fill("Read it.")
    form.get_by_label("Folder").set_input_files("room")
    form.get_by_role("button", name="Estimate").click()
    expect(form.locator(".estimate")).to_contain_text(
        re.compile(r"2 items.*room/\.big.*2 model calls")
    )
    form.get_by_role("button", name="Add a column").click()
    page.keyboard.type("tenant\n")  # a change needs a new estimate
    expect(form.get_by_role("button", name="Start")).to_be_visible()
    assert server.requests == []

    page.route("**/api/runs", lambda route: (route.fetch(), route.abort()), times=1)
    form.get_by_role("button", name="Start").click()
    expect(form.get_by_role("alert")).to_contain_text("does not answer")
    form.get_by_role("button", name="Start").click()
    expect(page.locator(".verdict strong")).to_have_text("Signed off")
    expect(page.locator(".page mark.current")).to_be_visible()

    page.get_by_role("button", name="Add a column").click()
    form.get_by_label("Column name").fill("rent")
    form.get_by_label("Column type").select_option("Number")
    form.get_by_role("button", name="Estimate").click()
    expect(form.locator(".estimate")).to_contain_text("only rent")
    form.get_by_role("button", name="Start").click()
    expect(page.get_by_role("gridcell")).to_have_text(["Ada Finch", "900", "Bo", "5"])
    assert (desk.ledger.runs(), len(server.requests)) == (["r1", "r2"], 4)


@pytest.mark.parametrize("is_numbered", [False, True])
def test_a_citation_opens_its_source_and_other_brackets_stay_text(page, desk, is_numbered):
    def sum_up(brief):
        sources = '\n\n## Sources\n\n1. lease-2: "The tenant is Shop 2."\n2. lease-1: "Made up."'
        cite = "1" if is_numbered else brief.inputs[1].id
        return {"result": f"It is let [{cite}], or [2] {MARKUP}{sources * is_numbered}"}

    workers = {"reader": safe(tables.read, result=tables.SHAPE), "writer": safe(sum_up)}
    team = signoff.Team(topology="fanout", workers=workers, integrator="writer")
    page.goto(f"/#/runs/{apart(tables.run, desk, count=2, team=team)}")
    expect(answer := page.locator(".prose")).to_contain_text(MARKUP)
    answer.get_by_role("link").click()
    expect(page.locator("dialog .current")).to_have_text("The tenant is Shop 2.")
    expect(page.locator("dialog .document")).to_contain_text("That is all.")
    page.locator(".quotes button").last.click()
    expect(page.locator("dialog .current")).to_contain_text("Shop 2" if is_numbered else "998")
    expect(page.locator("dialog output")).to_be_empty()


def test_an_answer_is_laid_out_with_links_only_for_its_citations(page, desk):
    text = (
        "# Leases\n\n| Who | Sources |\n| - | - |\n| **Shop 2** | [3][4] |\n\n"
        f"{MARKUP} in years 2, 3, 4. [Go](https://example.invalid) ![x](/x.png)\n\n"
        '1. None.\n3. lease-2: "The tenant is Shop 2."'
    )
    workers = {"reader": safe(tables.read), "writer": safe(lambda _: {"result": text})}
    team = signoff.Team(topology="fanout", workers=workers, integrator="writer")
    page.goto(f"/#/runs/{apart(tables.run, desk, count=2, team=team)}")
    expect((answer := page.locator(".prose")).get_by_role("heading")).to_have_text("Leases")
    expect(answer.get_by_role("cell")).to_have_text(["Shop 2", "[3][4]"])
    expect(answer.locator("a, img")).to_have_text(["3"])
    expect(answer.locator("li").last).to_have_attribute("value", "3")
    expect(answer).to_contain_text(MARKUP)


def test_acceptance_criteria_say_how_they_stand_and_an_open_one_is_waived(page, desk):
    first = plan(BUSINESS, SECURITY, acceptance=["A business case.", MARKUP])
    model = ScriptedModel(plan=[first], round=lambda _: STUCK, accept=lambda _: ruling(c1=MET))
    team = staff(stalls=0, replans=0)
    run = apart(desk.run, goal="Assess it.", team=team, model=model)
    page.goto(f"/#/runs/{run}")
    expect(second := page.locator(".criteria li").last).to_contain_text(f"Openc2 {MARKUP}")
    expect(second).to_contain_text("on fire")
    page.get_by_role("button", name="Waive root/c2").click()
    page.get_by_label("Why can the run").fill("Next year.")
    page.keyboard.press("Enter")
    expect(second).to_have_text(f"Waivedc2 {MARKUP}Next year.")


def test_a_sign_off_says_that_a_task_was_waived(page, desk):
    team = signoff.Team(topology="pipeline", workers={"a": safe(lambda _: 1 / 0, attempts=1)})
    run = apart(desk.run, team=team)
    (task,) = desk.rows(f"/runs/{run}/tasks")
    desk.ledger.waive(run, task["id"], "Not needed.")
    assert apart(signoff.resume, run, team=team, ledger=desk.ledger.location).status == "complete"
    page.goto(f"/#/runs/{run}")
    expect(page.locator(".verdict strong")).to_have_text("Signed off, with 1 waiver")


def test_an_error_that_names_an_option_says_where_the_page_has_it(page):
    page.keyboard.press("n")
    page.get_by_label("Goal").fill("Read it.")
    file = {"name": "old.txt", "mimeType": "text/plain", "buffer": b"caf\xe9 au lait"}
    page.locator("[name=files]").set_input_files(file)
    page.get_by_role("button", name="Estimate").click()
    expect(page.get_by_role("dialog")).to_contain_text("is the field Encoding")


@needs_sandbox
def test_a_patch_is_a_diff_that_says_when_it_is_not_signed_off(page, desk):
    projects.put(projects.INI, "project")
    broken = projects.FIXED.replace("len(section.splitlines())", f"{MARKUP!r}")
    edits = projects.FIX | {projects.SOURCE: broken, "z.txt": "line\n" * 700}
    team, model = projects.team_with(projects.writing(edits)), projects.credulous()
    options = {"team": team, "model": model, "ledger": desk.ledger.location}
    page.goto(f"/#/runs/{apart(signoff.run, projects.GOAL, ['project'], **options).run}")
    card = page.locator(".card", has=page.get_by_role("heading", name="Patch: 3 files"))
    expect(card).to_contain_text(re.compile("Not signed off.*now fail: .*test_count"))
    expect(card.locator(".added", has_text=MARKUP)).to_have_text(f"6+    return {MARKUP!r}")
    card.get_by_text("z.txt").click()
    expect(card.locator(".added").last).to_have_text("700+line")
    with page.expect_download() as download:
        card.get_by_role("button", name="Download the patch").click()
    assert "NOT signed off" in download.value.path().read_text()


def test_of_a_wide_table_only_the_columns_in_view_are_drawn(page, desk):
    def same(brief):
        evidence = [{"source": "a", "quote": "It is 7"}]
        return {"result": dict.fromkeys(names, "7"), "evidence": evidence}

    names = {f"c{number}": TEXT for number in range(1, 61)}
    review(
        page, desk, Item(id="a", text="It is 7"), team=fanout(safe(same, result=record_of(**names)))
    )
    page.keyboard.press("End")
    shows(page, "a", "c60")
    expect(chosen := page.locator("[aria-selected]")).to_be_in_viewport(ratio=0.9)
    heading = page.get_by_role("columnheader", name="c60")
    assert chosen.bounding_box()["x"] == heading.bounding_box()["x"]
    assert page.get_by_role("gridcell").count() < 15


def test_the_overview_shows_money_with_its_currency(page, desk):
    def read(brief):
        evidence = [{"source": "a", "field": "rent", "quote": "The rent is €900"}]
        return {"result": {"rent": 900}, "evidence": evidence}

    team = fanout(safe(read, result=record_of(rent={"type": "number", "title": "money"})))
    lease = Item(id="a", text="The rent is €900")
    page.goto(f"/#/runs/{apart(tables.run, desk, lease, team=team)}")
    expect(page.locator("strong.result")).to_have_text("€900")
