"""Open a large run and a small one in Chromium, and scroll through them.

    python bench/dashboard.py --items 10000

It needs Playwright, and Chromium on PATH. Each run is a fan-out over made-up rows, of which one in
a hundred is missing. Every trial has a fresh copy of the ledger, a fresh `signoff serve` and a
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
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from typing import Any

from playwright.async_api import Browser, Page, ProxySettings, async_playwright

from signoff import Brief, Item, Team, Worker, run
from signoff.tools.browser.chromium import FLAGS

SMALL = 100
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
SCROLL = """async ([frames, pixels]) => {
  const list = document.querySelector(".items"), gaps = [];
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


def make(ledger: Path, count: int) -> None:
    items = [
        Item(id=f"lease-{n}", text=f"Lease {n} ends in {2027 + n % 9}.")
        for n in range(1, count + 1)
    ]
    team = Team(topology="fanout", workers={"reader": Worker(python=read, effects="none")})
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


async def trial(browser: Browser, ledger: Path) -> dict[str, float]:
    async with await browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        await context.add_init_script(f"sessionStorage.token = '{TOKEN}'")
        page = await context.new_page()
        with served(ledger) as address:
            began = time.perf_counter()
            await page.goto(address, wait_until="commit")
            await page.evaluate(IS_DRAWN, FIRST_VIEW)
            first = time.perf_counter() - began
            await page.evaluate(IS_DRAWN, [".finding"])
            whole = time.perf_counter() - began
            times = {"verdict, grid and rows (s)": first, "with findings and answer (s)": whole}
            return times | await scroll(page)


async def scroll(page: Page) -> dict[str, float]:
    """The page's own processor time does not depend on what else the machine is doing."""
    devtools = await page.context.new_cdp_session(page)
    await devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
    gaps, blank = await page.evaluate(SCROLL, [FRAMES, PIXELS_A_FRAME])
    metrics = (await devtools.send("Performance.getMetrics"))["metrics"]
    busy = next(one["value"] for one in metrics if one["name"] == "TaskDuration")
    return {
        "page's processor time a frame (ms)": 1000 * busy / FRAMES,
        "median frame (ms)": median(gaps),
        "95th percentile frame (ms)": quantiles(gaps, n=20)[-1],
        "longest frame (ms)": max(gaps),
        f"frames of {FRAMES} with a row unfilled": blank,
    }


async def measure(ledgers: list[Path], trials: int, port: int) -> list[list[dict[str, float]]]:
    """Whatever Chromium asks of its own accord goes to this port, which takes no connection."""
    nowhere: ProxySettings = {"server": f"http://127.0.0.1:{port}", "bypass": "127.0.0.1"}
    async with async_playwright() as playwright:
        program = shutil.which("chromium") or sys.exit("Put Chromium on PATH, as `chromium`.")
        launch = playwright.chromium.launch(executable_path=program, args=FLAGS, proxy=nowhere)
        async with await launch as browser:
            await trial(browser, ledgers[0])  # a browser's first page pays for its start
            return [[await trial(browser, one) for one in ledgers] for _ in range(trials)]


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    parser.add_argument("--items", type=int, default=10_000)
    parser.add_argument("--trials", type=int, default=5)
    options = parser.parse_args()
    if options.items < SMALL or options.trials < 1:
        parser.error(f"Give at least {SMALL} items and one trial.")
    with TemporaryDirectory() as folder, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        ledgers = [Path(folder, "small.db"), Path(folder, "large.db")]
        for ledger, count in zip(ledgers, (SMALL, options.items), strict=True):
            make(ledger, count)
        results = asyncio.run(measure(ledgers, options.trials, deaf.getsockname()[1]))
    print(f"{f'median of {options.trials}':36}{SMALL:>8} items{options.items:>8,} items   ratio")
    for name in results[0][0]:
        small, large = (median(pair[side][name] for pair in results) for side in (0, 1))
        ratio = f"{large / small:.1f}" if small else "-"
        print(f"{name:36}{small:>14.2f}{large:>14.2f}{ratio:>8}")


if __name__ == "__main__":
    main()
