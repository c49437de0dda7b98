"""Opening a ledger in Postgres, and using it from the command."""

import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from traceback import format_exception

import psycopg
import pytest
from ledgers import inside, named, note, process, texts
from services import PASSWORD, free_port, needs_postgres, program, sql

import signoff
from signoff import Item, Ledger, SignoffError, evals
from signoff.cli.terminal import command
from signoff.core.encoding import content_hash
from signoff.core.errors import UsageError
from signoff.store import open_store, postgres, shown
from signoff.store.postgres import session
from support import cli, fanout, honest, items, safe, write

pytestmark = needs_postgres

TEAM = fanout(safe(honest))
WRONG = "Xq7-Zk9"


def refusal(location):
    with pytest.raises(SignoffError) as raised:
        open_store(location, create=True)
    told = "".join(format_exception(raised.value))
    assert not any(secret in told for secret in (PASSWORD, *WRONG.split("-")))
    return str(raised.value)


def test_each_way_that_it_cannot_connect_is_named_without_the_password(server, url):
    closed = url.replace(str(server.port), str(free_port()))
    assert "that Postgres is running" in refusal(closed)
    assert "Check the user and the password" in refusal(url.replace(PASSWORD, WRONG))
    assert "Check the user and the password" in refusal(f"{shown(url)}?password={WRONG}")
    assert "make it with createdb" in refusal(server.address("nowhere"))
    assert "Check the URL's parameters" in refusal(f"{url}?sslmode=perhaps")
    assert "Check the URL's parameters" in refusal(f"{url}?connect_timeout=soon")
    assert "needs UTF8" in refusal(server.url("ENCODING 'LATIN1' TEMPLATE template0"))


@pytest.mark.parametrize(
    "location",
    [
        "postgresql://me:Xq7@Zk9@127.0.0.1/db",
        "postgresql://me:Xq7/Zk9@127.0.0.1/db",
        "postgresql://me:Xq7%Zk9@127.0.0.1/db",
        "postgresql://me:Xq7",
        "postgresql://127.0.0.1:1?password=Xq7@Zk9",
        "postgresql://127.0.0.1/db?password=Xq7&Zk9",
        Path("postgresql://me:Xq7@127.0.0.1/db"),
        "postgresql+psycopg://me:Xq7@127.0.0.1/db",
        "host=127.0.0.1 password=Xq7",
    ],
)
def test_what_is_nearly_a_url_is_neither_echoed_nor_taken_for_a_path(location):
    assert "postgresql://" in refusal(location)
    assert not [*Path().iterdir()]


def test_without_the_extra_it_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert "needs the extra `postgres`" in refusal("postgres://127.0.0.1/db")


def test_libpqs_variables_and_password_file_work(server, url, opened, monkeypatch):
    identity = opened(url).identity()
    Path(write("pgpass", f"*:*:*:tester:{PASSWORD}\n")).chmod(0o600)
    given = {"HOST": "127.0.0.1", "PORT": server.port, "USER": "tester", "PASSFILE": "pgpass"}
    for name, value in (given | {"DATABASE": url.rpartition("/")[2]}).items():
        monkeypatch.setenv(f"PG{name}", str(value))
    assert opened("postgres://").identity() == identity != opened(server.url()).identity()


def test_a_user_needs_only_a_schema_of_its_own_and_other_tables_are_left_alone(server):
    url = server.url()
    sql(url, f"CREATE ROLE guest LOGIN PASSWORD '{PASSWORD}'; CREATE TABLE runs AS SELECT 7")
    guest = url.replace("tester", "guest")
    assert "a user who has CREATE on the database" in refusal(guest)
    sql(url, "CREATE SCHEMA signoff AUTHORIZATION guest")
    assert signoff.run("When?", items(1), team=TEAM, ledger=guest).status == "complete"
    assert sql(url, "SELECT * FROM public.runs") == [(7,)]


def test_a_foreign_or_newer_schema_is_refused(url, opened):
    sql(url, "CREATE SCHEMA signoff; CREATE TABLE signoff.theirs ()")
    assert "is not a signoff ledger" in refusal(url)
    sql(url, "DROP TABLE signoff.theirs")
    opened(url)
    inside(url, "UPDATE ledger SET format = 99")
    assert "the newer format 99" in refusal(url)


def test_a_released_migration_never_changes():
    """Format 1 is this text. To change the schema, add a migration."""
    assert [content_hash(text.encode())[:12] for text in session.MIGRATIONS] == ["f2c951613fee"]


def test_processes_that_start_at_once_create_it_once_and_migrate_it_once(url, opened):
    code = """
        from signoff.store.postgres import session
        for more in [], ["SELECT pg_sleep(0.1); CREATE TABLE signoff.added AS SELECT 1"]:
            session.MIGRATIONS += more
            input("ready\\n")
            store = open_store(LEDGER, create=True)
            print(store.identity(), store.start(None, Row(1.0, BODY), {}).run)
    """
    said = []
    with ExitStack() as held:
        children = [held.enter_context(process(url, code)) for _ in range(3)]
        for _ in range(2):
            assert [child.stdout.readline() for child in children] == ["ready\n"] * 3
            for child in children:
                print(file=child.stdin, flush=True)
            said += [child.stdout.readline().split() for child in children]
    identities, runs = zip(*said, strict=True)
    assert len(set(identities)) == 1 and sorted(runs) == [f"r{n}" for n in range(1, 7)]
    assert inside(url, "SELECT format FROM ledger, added") == [(len(session.MIGRATIONS) + 1,)]


def test_a_migration_that_fails_leaves_the_old_format(url, opened, monkeypatch):
    opened(url).start(None, note("Kept."), {})
    with monkeypatch.context() as patch:
        patch.setattr(session, "MIGRATIONS", [*session.MIGRATIONS, "DELETE FROM signoff.runs", "?"])
        assert "Cannot use the ledger" in refusal(url)
    assert texts(opened(url)) == ["Kept."]


def test_looking_for_a_name_reads_no_other_event_however_stale_the_statistics(url, opened):
    store = opened(url)
    for once in ("a", None):
        store.start(None, note(once=once), {})
    sql(url, "ANALYZE signoff.events")
    store.append("r1", [note(once=str(n)) for n in range(500)], {}, None)
    with psycopg.connect(url, options="-c enable_seqscan=off") as db:
        assert db.execute("SELECT signoff.bears('r1', '{none,7}')").fetchall() == [(True,)]
        read = "SELECT idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'events'"
        assert db.execute(read).fetchall() == [(1,)]


def test_a_dump_is_restored_to_a_ledger_whose_runs_resume(url):
    signoff.run("When?", items(2), team=TEAM, budget={"dispatches": 1}, ledger=url)
    dump = subprocess.check_output([program("pg_dump"), "--schema", "signoff", url])
    sql(url, "DROP SCHEMA signoff CASCADE")
    subprocess.run([program("psql"), "-Xq", "-v", "ON_ERROR_STOP=1", url], input=dump, check=True)
    result = signoff.resume("r1", team=TEAM, budget={"dispatches": 9}, ledger=url)
    assert (result.status, result.spent.dispatches) == ("complete", 2)


def test_a_write_past_the_limit_is_refused_before_it_is_sent(url, opened, monkeypatch):
    monkeypatch.setattr(postgres, "MOST_BYTES", 1_000_000)
    with pytest.raises(UsageError, match="That is 2 MB at once"):
        opened(url).start(None, note(), named(bytes(2_000_000)))
    assert Ledger(url).runs() == []


def test_a_nul_survives_a_run_and_a_password_that_a_worker_echoes_does_not(url):
    team = fanout(safe(lambda brief: honest(brief) | {"result": f"\0 {url}"}))
    result = signoff.run("When\0?", [Item(id="a", text="Nul \0 here.")], team=team, ledger=url)
    assert (result.status, result.goal) == ("complete", "When\0?")
    signoff.write_receipt("r1", "receipt.json", ledger=url)
    assert signoff.verify_receipt("receipt.json", ledger=url).signed_off
    stored = repr(inside(url, "SELECT body, data FROM events, blobs"))
    assert "\\u0000" in stored and "secret:PGPASSWORD:" in stored
    assert PASSWORD not in stored + Path("receipt.json").read_text()


def test_an_eval_is_kept_under_the_ledgers_identity(url, opened):
    write("a.txt", "It ends in 2031.")
    write("tasks.jsonl", json.dumps({"goal": "When?", "items": ["a.txt"], "expected": "2031"}))
    done = evals.evaluate("tasks.jsonl", team=TEAM, ledger=url)
    assert evals.saved("e1", f"{url}?application_name=other") == done
    assert Path(f".signoff/{opened(url).identity()}-evals/e1").is_dir()
    with pytest.raises(UsageError, match=f"no eval 'e2' in {shown(url)}"):
        evals.saved("e2", url)


def test_the_commands_hints_name_the_ledger_without_its_password(url):
    assert command(f"{url}?sslpassword=a&sslmode=allow", "runs").endswith(
        f"{url.replace(f':{PASSWORD}', '')}?sslmode=allow'"
    )
    signoff.run("When?", items(2), team=TEAM, budget={"dispatches": 1}, ledger=url)
    done = cli("explain", "r1", "--ledger", url)
    assert shown(url) in done.stdout and PASSWORD not in done.stdout + done.stderr
