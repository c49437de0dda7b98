import gzip
import io
import json
import ssl
import subprocess
import threading
from urllib.parse import parse_qs, urlsplit

import pytest
import xlsxwriter
from inputs.test_documents import SCAN, pdf, says
from tools.sites import (
    accepts_nothing_found,
    forbidden,
    lookups,
    needs,
    page,
    redirect,
    serving,
    site,
    team_with,
    use,
)

import signoff
from signoff.core.errors import UsageError
from signoff.testing import ScriptedModel, call
from signoff.tools import http

__all__ = ["forbidden", "lookups", "site"]

ARTICLE = """<!doctype html><title>Tea &amp; more</title><style>p { color: red }</style>
<script>track()</script><h1>Prices</h1><p hidden>Unseen.</p>
<p>A <b>tin_box</b> of <a href="teas/green#top">green tea</a> costs 2*21 <code>[net]</code>.</p>
<a href="javascript:go()">Go</a> <a href="http://[">Bad</a>"""
SENTENCE = "A tin_box of green tea costs 2*21 [net]."


def web(*allow):
    return {"use": "web", "allow": list(allow)}


def fetched(site, *urls):
    whole = [site.url + url if url.startswith("/") else url for url in urls]
    return use(web(site.host), *(call("fetch_page", url=url) for url in whole))


def test_a_page_is_text_with_its_title_its_final_url_and_its_links(site):
    site.pages = {"/": redirect("/shop/"), "/shop/": page(ARTICLE)}
    assert fetched(site, "/") == [
        f"Title: Tea & more\nURL: {site.url}/shop/\n\n# Prices\n\n{SENTENCE}\n\nGo Bad\n\n"
        f"Links:\n- green tea: {site.url}/shop/teas/green"
    ]


@pytest.mark.parametrize(("quote", "accepted"), [(SENTENCE, True), ("costs 43", False)])
def test_a_page_can_be_cited_for_what_it_says_and_no_more(site, quote, accepted):
    site.pages["/"] = page(ARTICLE)
    report = {"result": "green tea", "evidence": [{"source": "call-1", "quote": quote}]}
    model = ScriptedModel(work=[call("fetch_page", url=site.url), report, report, report])
    result = signoff.run("Price?", team=team_with(web(site.host)), model=model)
    assert (result.status == "complete") == accepted


def test_text_and_json_come_as_they_are_and_other_types_are_named(site):
    site.pages = {
        "/a": page('{"a_b":  "<b>é</b>"}', "application/json"),
        "/b": page("café".encode("cp1252"), "text/plain; charset=windows-1252"),
        "/c": page("<meta charset=koi8-r><p>чай".encode("koi8-r")),
        "/d": page(b"\x89PNG", "image/png"),
    }
    data, text, html, image = fetched(site, *site.pages)
    assert data == f'URL: {site.url}/a\n\n{{"a_b":  "<b>é</b>"}}'
    assert text.endswith("café") and html.endswith("чай")
    assert image.startswith(f"Error: {site.url}/d is image/png.")


def test_a_document_is_read_as_a_file_would_be(site):
    book = io.BytesIO()
    with xlsxwriter.Workbook(book) as workbook:
        workbook.add_worksheet().write_row(0, 0, ["Green tea", 42])
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
    site.pages = {"/book": page(book.getvalue(), kind), "/pdf": page("%PDF-", "application/pdf")}
    sheet, broken = fetched(site, *site.pages)
    assert "Green tea" in sheet and broken.startswith(f"Error: {site.url}/pdf: damaged")


def test_a_page_that_a_script_draws_says_so(site):
    site.pages["/"] = page("<title>App</title><script>draw()</script>")
    assert fetched(site, "/")[0].endswith("[No text. The page may need a browser.]")


def test_a_page_of_unclosed_tags_is_still_read(site):
    site.pages["/"] = page("<p>a" * 2000 + "<p>The end.")
    assert fetched(site, "/")[0].endswith("The end.")


def test_what_cannot_be_fetched_is_an_error_that_says_why(site, tmp_path):
    with serving() as closed:
        pass
    (tmp_path / "own.txt").write_text("Mine.")
    own = (tmp_path / "own.txt").as_uri()
    site.pages = {"/loop": redirect("/loop"), "/file": redirect(own)}
    site.pages["/bomb"] = page(gzip.compress(bytes(2**23)), Content_Encoding="gzip")
    site.pages["/torn"] = page("a", Content_Length="9")
    faults = {
        f"{site.url}/gone": "answered 404 Not Found",
        f"{site.url}/loop": "redirects more than 10 times",
        f"{site.url}/bomb": "over the limit of 5 MiB",
        f"{site.url}/torn": "cannot be fetched",
        f"{site.url}/file": "http:// or https://",
        closed.url: "cannot be fetched",
        "http://no.invalid": "was not found",
        **dict.fromkeys([own, "tea", "http://", "http://a.test:99999"], "http:// or https://"),
    }
    said = use(web(site.host, closed.host), *(call("fetch_page", url=url) for url in faults))
    for text, fault in zip(said, faults.values(), strict=True):
        assert text.startswith("Error: ") and fault in text


def test_a_site_that_never_answers_is_given_up_on(site, monkeypatch):
    monkeypatch.setattr(http, "SECONDS", 0.05)
    over = threading.Event()
    site.pages["/"] = lambda _: over.wait() and page("Late.")
    assert "took more than 0.05 s" in fetched(site, "/")[0]
    over.set()


def test_a_private_address_is_refused_by_any_spelling_and_after_a_redirect(site, forbidden):
    site.pages["/"] = redirect(forbidden.url)
    hosts = ["127.0.0.1", "localhost", "a.test", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"]
    urls = [f"http://{host}:{forbidden.server_port}/" for host in hosts]
    for text in fetched(site, "/", f"http://{site.host}@{forbidden.host}/", *urls):
        assert f":{forbidden.server_port} is not a public address" in text


def test_the_address_that_was_checked_is_the_one_connected_to(site, lookups):
    site.pages["/"] = page("Here.")
    host = f"wiki.test:{site.server_port}"
    assert use(web(host), call("fetch_page", url=f"http://{host}/"))[0].endswith("Here.")
    assert lookups.count("wiki.test") == 1 and site.requests[0][1]["Host"] == host


@needs("openssl")
def test_a_certificate_is_checked_against_the_name_and_not_the_address(monkeypatch):
    make = "req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=wiki.test"
    names = ["-addext", "subjectAltName=DNS:wiki.test"]
    subprocess.run(["openssl", *make.split(), *names], check=True, capture_output=True)
    monkeypatch.setenv("SSL_CERT_FILE", "cert.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    with serving(tls) as site:
        site.pages["/"] = page("Here.")
        urls = [f"https://{name}.test:{site.server_port}/" for name in ("wiki", "other")]
        right, wrong = fetched(site, *urls)
    assert right.endswith("Here.") and "CERTIFICATE_VERIFY_FAILED" in wrong


def test_no_proxy_or_password_comes_from_the_environment(site, forbidden, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login me password mine")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    for name in ("http_proxy", "all_proxy", "no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "" if name.lower() == "no_proxy" else forbidden.url)
    site.pages["/"] = page("Here.")
    assert fetched(site, "/")[0].endswith("Here.")
    assert "Authorization" not in site.requests[0][1]


def test_a_wrong_entry_in_allow_stops_the_run_before_it_starts():
    with pytest.raises(UsageError, match=r"`allow` cannot take '\*'"):
        use(web("*"))


# Search


def searched(site, answer, query="tea"):
    site.pages["/searx/search"] = answer if isinstance(answer, tuple) else page(json.dumps(answer))
    return use({"use": "search", "url": f"{site.url}/searx/"}, call("search_web", query=query))[0]


def test_a_search_lists_the_first_results_and_its_query_stays_text(site):
    hits = [{"url": f"http://{n}.test", "title": f"T{n}", "content": "A\n b."} for n in range(20)]
    text = searched(site, {"results": hits}, "tea&format=csv #1")
    assert text.startswith("1. T0\nhttp://0.test\nA b.\n\n2. T1") and text.count("http://") == 8
    sent = parse_qs(urlsplit(site.requests[0][0]).query)
    assert sent == {"q": ["tea&format=csv #1"], "format": ["json"]}


def test_finding_nothing_is_a_result_unless_an_engine_failed(site):
    assert searched(site, {"results": []}) == "The search found nothing."
    failed = searched(site, {"results": [], "unresponsive_engines": [["one", "timeout"]]})
    assert failed.startswith("Error: ") and "one: timeout" in failed


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (page("", status=403), "Add `json` to `search.formats`"),
        (page("", status=429), "429 Too Many Requests"),
        (page("<p>Hello"), "did not answer as SearXNG does"),
    ],
)
def test_a_search_server_that_fails_is_explained(site, answer, fault):
    assert fault in searched(site, answer)


@pytest.mark.parametrize(
    ("url", "fault"), [(None, "Name a SearXNG server"), ("localhost:1", "`url` is wrong")]
)
def test_search_needs_a_server(url, fault):
    with pytest.raises(UsageError, match=fault):
        use({"use": "search", "url": url})


@pytest.mark.parametrize(("second", "accepted"), [(says("Two."), True), (SCAN, False)])
def test_nothing_is_not_found_in_a_scanned_page(site, tmp_path, second, accepted):
    site.pages["/"] = page(data := pdf(says("One."), second), "application/pdf")
    assert accepts_nothing_found(web(site.host), call("fetch_page", url=site.url)) == accepted
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/a.pdf").write_bytes(data)
    files = {"use": "files", "read": "docs"}
    assert accepts_nothing_found(files, call("read_file", path="/docs/a.pdf")) == accepted
