"""Open a large run and a small one in Chromium, and scroll through them.

    python bench/dashboard.py --items 10000

It needs Playwright, and Chromium on PATH. Each run is a fan-out over made-up rows, of which one in
a hundred is missing. The Overview is measured on runs with one answer for each row, and the grid on
runs with 20 columns. Every trial has a fresh copy of the ledger, a fresh `signoff serve` and a
fresh browser profile, so nothing is folded, saved or cached when the page is asked for. The server
does begin to fold as it starts to listen, so the clock starts then.
"""

import argparse
import asyncio
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from typing import Any

from playwright.async_api import Browser, Page, ProxySettings, async_playwright

from signoff import Brief, Item, Team, Worker, run
from signoff.core.schemas import record_of
from signoff.tools.browser.chromium import FLAGS

SMALL = 100
COLUMNS = 20
MARKS = 5
FRAMES = 300
PIXELS_A_FRAME = 40
TOKEN = "made-up-token-0123456789"

FIRST_VIEW = [".verdict", ".grid", ".items .row .badge"]
IS_DRAWN = """(selectors) => new Promise((done) => {
  const look = () => selectors.every((one) => document.querySelector(one))
    && !document.querySelector(selectors.length > 1 ? ".placeholder" : "[aria-busy]")
    ? requestAnimationFrame(() => done()) : requestAnimationFrame(look);
  look();
})"""
SCROLL = """async ([selector, frames, pixels]) => {
  const list = document.querySelector(selector), gaps = [];
  list.scrollIntoView();
  let last = await new Promise(requestAnimationFrame), blank = 0;
  while (gaps.length < frames) {
    const before = list.scrollTop;
    list.scrollTop += pixels;
    if (list.scrollTop === before) pixels = -pixels;
    const now = await new Promise(requestAnimationFrame);
    const box = list.getBoundingClientRect();
    blank += [...list.querySelectorAll(".placeholder")].some((one) => {
      const top = one.getBoundingClientRect().top;
      return top > box.top && top < box.bottom;
    });
    gaps.push(now - last);
    last = now;
  }
  return [gaps, blank];
}"""


async def read(brief: Brief) -> dict[str, Any]:
    item = brief.items[0]
    quote = "words that are not there" if item.id.endswith("00") else item.text
    return {"result": item.text[-5:-1], "evidence": [{"source": item.id, "quote": quote}]}


async def read_columns(brief: Brief) -> dict[str, Any]:
    item = brief.items[0]
    lines = {line.split()[0]: line for line in item.text.splitlines()}
    result = {name: int(line.split()[-1]) for name, line in lines.items()}
    lines |= {"c1": "words that are not there"} if item.id.endswith("00") else {}
    evidence = [{"source": item.id, "field": name, "quote": line} for name, line in lines.items()]
    return {"result": result, "evidence": evidence}


def make(ledger: Path, count: int, *, wide: bool) -> None:
    names = [f"c{number}" for number in range(1, COLUMNS + 1)]

    def text(n: int) -> str:
        lines = (f"{name} is {n * 7919 % 10_007 + place}" for place, name in enumerate(names))
        return "\n".join(lines) if wide else f"Lease {n} ends in {2027 + n % 9}."

    items = [Item(id=f"lease-{n}", text=text(n)) for n in range(1, count + 1)]
    shape = record_of(**{name: {"type": "integer"} for name in names}) if wide else None
    reader = Worker(python=read_columns if wide else read, effects="none", result=shape)
    team = Team(topology="fanout", workers={"reader": reader})
    result = run("When does each lease end?", items, team=team, ledger=ledger, id="leases")
    assert len(result.coverage.missing) == count // 100


@contextmanager
def served(original: Path) -> Iterator[str]:
    """The address of the run, from the moment that the server listens."""
    with TemporaryDirectory() as folder:
        ledger = shutil.copy(original, folder)
        words = [sys.executable, "-m", "signoff", "serve", "--port", "0", "--ledger", ledger]
        env = os.environ | {"SIGNOFF_TOKEN": TOKEN}
        with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=env) as server:
            try:
                assert server.stdout
                yield f"{server.stdout.readline().split()[-1]}/#/runs/leases"
            finally:
                server.kill()


Look = Callable[[Page, str], Awaitable[dict[str, float]]]


async def trial(browser: Browser, ledger: Path, look: Look) -> dict[str, float]:
    async with await browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        await context.add_init_script(f"sessionStorage.token = '{TOKEN}'")
        page = await context.new_page()
        with served(ledger) as address:
            return await look(page, address)


async def overview(page: Page, address: str) -> dict[str, float]:
    began = time.perf_counter()
    await page.goto(address, wait_until="commit")
    await page.evaluate(IS_DRAWN, FIRST_VIEW)
    first = time.perf_counter() - began
    await page.evaluate(IS_DRAWN, [".finding"])
    whole = time.perf_counter() - began
    times = {"verdict, coverage and rows (s)": first, "with findings and answer (s)": whole}
    return times | await scroll(page, ".items")


async def grid(page: Page, address: str) -> dict[str, float]:
    async def timed(action: Awaitable[object], shows: str) -> float:
        began = time.perf_counter()
        await action
        await page.evaluate(IS_DRAWN, [shows, ".reader mark.current"])
        return time.perf_counter() - began

    def chosen(column: int) -> str:
        return f"main:has(#cell-0-{column}[aria-selected]) .panel:not([aria-busy])"

    press = page.keyboard.press
    times = {"cells and first source (s)": await timed(page.goto(f"{address}/review"), chosen(0))}
    counted = page.locator(".choices", has_text="Open").wait_for()
    times["then the filters' counts (s)"] = await timed(counted, chosen(0))
    marks = [await timed(press("y"), chosen(column + 1)) for column in range(MARKS)]
    times["a mark, to the next cell (s)"] = median(marks)
    times |= await scroll(page, ".sheet")
    return times | {"sorting by a column (s)": await timed(press("o"), "[aria-sort]")}


async def scroll(page: Page, selector: str) -> dict[str, float]:
    """The page's own processor time does not depend on what else the machine is doing."""
    devtools = await page.context.new_cdp_session(page)
    await devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
    gaps, blank = await page.evaluate(SCROLL, [selector, FRAMES, PIXELS_A_FRAME])
    metrics = (await devtools.send("Performance.getMetrics"))["metrics"]
    busy = next(one["value"] for one in metrics if one["name"] == "TaskDuration")
    return {
        "page's processor time a frame (ms)": 1000 * busy / FRAMES,
        "median frame (ms)": median(gaps),
        "95th percentile frame (ms)": quantiles(gaps, n=20)[-1],
        "longest frame (ms)": max(gaps),
        f"frames of {FRAMES} with a row unfilled": blank,
    }


async def measure(
    ledgers: list[Path], look: Look, trials: int, port: int
) -> list[list[dict[str, float]]]:
    """Whatever Chromium asks of its own accord goes to this port, which takes no connection."""
    nowhere: ProxySettings = {"server": f"http://127.0.0.1:{port}", "bypass": "127.0.0.1"}
    async with async_playwright() as playwright:
        program = shutil.which("chromium") or sys.exit("Put Chromium on PATH, as `chromium`.")
        launch = playwright.chromium.launch(executable_path=program, args=FLAGS, proxy=nowhere)
        async with await launch as browser:
            await trial(browser, ledgers[0], look)  # a browser's first page pays for its start
            return [[await trial(browser, one, look) for one in ledgers] for _ in range(trials)]


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    parser.add_argument("--items", type=int, default=10_000)
    parser.add_argument("--trials", type=int, default=5)
    options = parser.parse_args()
    if options.items < SMALL or options.trials < 1:
        parser.error(f"Give at least {SMALL} items and one trial.")
    for look in (overview, grid):
        with TemporaryDirectory() as folder, socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            ledgers = [Path(folder, "small.db"), Path(folder, "large.db")]
            for ledger, count in zip(ledgers, (SMALL, options.items), strict=True):
                make(ledger, count, wide=look is grid)
            results = asyncio.run(measure(ledgers, look, options.trials, deaf.getsockname()[1]))
        title = f"{look.__name__}, median of {options.trials}"
        print(f"{title:36}{SMALL:>8} items{options.items:>8,} items   ratio")
        for name in results[0][0]:
            small, large = (median(pair[side][name] for pair in results) for side in (0, 1))
            ratio = f"{large / small:.1f}" if small else "-"
            print(f"{name:36}{small:>14.2f}{large:>14.2f}{ratio:>8}")


if __name__ == "__main__":
    main()
