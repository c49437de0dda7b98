"""Prints the public interface of the installed signoff, as lists of names. See README.md."""

import dataclasses
import inspect
import json
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
from contextlib import chdir
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Unpack, get_args, get_origin
from urllib.request import ProxyHandler, Request, build_opener

from compatibility.fixtures import HERE, Fixture
from compatibility.scenarios import GOAL, RUN, write_sources

from signoff import Model
from signoff.runtime.project import Project

# Python

MODULES = ["signoff", "signoff.evals", "signoff.testing"]
WHOLLY_PUBLIC = {"Context", "Ledger", "Outcome", "Project"}
METHODS = {
    "Artifact": ["text"],
    "Command": ["run"],
    "Patch": ["size"],
    "ScriptedModel": ["requests"],
    "TestRun": ["counts", "having"],
}
"""Of any other class, only these and its fields are public."""
INTERNAL = {"Item": {"image", "places", "regions"}, "Outcome": {"feedback"}}
OF_PROFILE = {
    "few_findings",
    "most_claims",
    "most_questions",
    "one_question_at_a_time",
    "plain_reports",
    "rewrites_from_scratch",
    "short_forms",
}
"""The bundled teams read these, and so do the copies that users made with `signoff init`."""


def python():
    for module in map(import_module, MODULES):
        yield module.__name__, module.__all__
        for name in module.__all__:
            value = getattr(module, name)
            describe = of_class if inspect.isclass(value) else of_function
            yield from describe(f"{module.__name__}.{name}", value)
    yield from of_class("signoff.Context.Project", Project)
    yield "signoff.Model.profile", OF_PROFILE.intersection(dir(Model(name="a").profile))


def of_class(title, kind):
    name = title.rpartition(".")[2]
    methods = METHODS.get(name, [])
    if name in WHOLLY_PUBLIC:
        methods = [one for one in vars(kind) if not one.startswith("_")]
    fields = set(getattr(kind, "model_fields", ()))
    if dataclasses.is_dataclass(kind):
        fields = {field.name for field in dataclasses.fields(kind)}
    yield (
        title,
        {*fields, *(one for one in methods if hasattr(kind, one))} - INTERNAL.get(name, set()),
    )
    if name in ("Ledger", "ScriptedModel"):
        yield from of_function(f"{title}.__init__", kind.__init__)
    elif name in ("Command", "Item", "Model", "Report", "Team", "Tool", "Worker"):
        yield (
            f"{title} requires",
            [key for key, it in kind.model_fields.items() if it.is_required()],
        )
    for method in methods:
        if inspect.isfunction(function := getattr(kind, method, None)):
            yield from of_function(f"{title}.{method}", function)


def of_function(title, function):
    signature = inspect.signature(function)
    parameters = [one for one in signature.parameters.values() if one.name != "self"]
    ways = [way for place, one in enumerate(parameters, 1) for way in ways_to_pass(one, place)]
    yield f"{title}()", [*ways, "async" if inspect.iscoroutinefunction(function) else "sync"]
    single = [one for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    yield f"{title}() requires", [one.name for one in single if one.default is one.empty]


def ways_to_pass(one, place):
    if get_origin(one.annotation) is Unpack:
        (keys,) = get_args(one.annotation)
        yield from (f"{name}=" for name in (get_origin(keys) or keys).__annotations__)
    elif one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
        yield "*" if one.kind is one.VAR_POSITIONAL else "**"
    if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD):
        yield f"{place}: {one.name}"
    if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY):
        yield f"{one.name}="


# The command line

(ENTRY_POINT,) = entry_points(group="console_scripts", name="signoff")


def output(*words):
    """What the command prints. A forked process spares each of them the imports."""

    def command():
        sys.argv = ["signoff", *words]
        os.dup2(printed.fileno(), 1)
        run()

    run = ENTRY_POINT.load()
    with tempfile.TemporaryFile() as printed:
        process = multiprocessing.get_context("fork").Process(target=command)
        process.start()
        process.join()
        printed.seek(0)
        return printed.read().decode()


def commands():
    names = re.findall(r"(?m)^  ([a-z-]+)  ", output("--help").partition("Commands:")[2])
    yield "commands", names
    for name in names:
        text = output(name, "--help")
        arguments = re.findall(r"(?m)^  ([A-Z]+)\b", text.partition("\nArguments:")[2])
        options = re.findall(r"(?m)^  (-[\w-]+(?:, -[\w-]+)*)( \S)?", text)
        flags = [
            one + " VALUE" * bool(value) for both, value in options for one in both.split(", ")
        ]
        places = [f"{place}: {one}" for place, one in enumerate(arguments, 1) if one != "Exit"]
        yield f"signoff {name}", [*places, *flags]


TEAM = """
topology: fanout
workers:
  reader: {python: "compatibility.interface:read", effects: none}
"""
TASK = {"goal": GOAL, "files": ["leases/office.txt"], "expected": "2033"}
JSON_COMMANDS = [
    "runs --ledger partial.db",
    "show run --ledger partial.db",
    "show run --all --ledger blocked-on-approval.db",
    "show run --all --ledger supervised.db",
    "show run --events --ledger partial.db",
    "explain run --ledger partial.db",
    "receipt run --out new.json --ledger partial.db",
    "copy run --to copy.db --ledger partial.db",
    "answer run q1 approve --ledger blocked-on-approval.db",
    "waive run café unneeded --ledger partial.db",
    "note run hello --ledger partial.db",
    "cancel run --ledger partial.db",
    "delete run --ledger partial.db",
    "verify files.json",
    "check --team team.yaml",
    "run goal leases --team team.yaml",
    "run goal leases --dry-run --model openai:gpt-4o",
    "eval tasks.jsonl --team team.yaml --threshold 0.5",
]
OPAQUE = {"result", "answer", "records", "event"}
"""Their keys are a user's data, or are pinned by the ledgers."""
BY_NAME = {"by_worker", "by_model", "stop_reasons"}


def read(brief):
    (item,) = brief.items
    return {"result": "2033", "evidence": [{"source": item.id, "quote": "lease ends in"}]}


def json_fields():
    write_sources()
    Path("team.yaml").write_text(TEAM)
    Path("tasks.jsonl").write_text(json.dumps(TASK))
    for name in ("partial", "blocked-on-approval", "supervised"):
        Fixture(HERE / "format-1", name).load_sqlite(f"{name}.db")
    # With a goal that was edited, so that there is a fault to print.
    receipt = json.loads(Fixture(HERE / "format-1", "files").receipt.read_text("utf-8"))
    Path("files.json").write_text(json.dumps(receipt | {"goal": RUN}))
    for command in JSON_COMMANDS:
        yield f"signoff {command} --json", paths(json.loads(output(*command.split(), "--json")))


def paths(value, above=""):
    if isinstance(value, list):
        for one in value:
            yield from paths(one, f"{above}[]")
    elif isinstance(value, dict):
        for key, one in value.items():
            yield (path := f"{above}.{'*' if above.rpartition('.')[2] in BY_NAME else key}")
            if key not in OPAQUE:
                yield from paths(one, path)


# Team files and the dashboard, by their schemas


def schema_paths(schema, document, above="", inside=()):
    """Each key and each allowed value, with no name of a class."""
    if not isinstance(schema, dict):
        return
    if (ref := schema.get("$ref")) and ref not in inside:
        target = document
        for part in ref.split("/")[1:]:
            target = target[part]
        yield from schema_paths(target, document, above, (*inside, ref))
    values = [*schema.get("enum", ()), *filter(None, [schema.get("const")])]
    yield from (f"{above}={value}" for value in values)
    properties = {f"{above}.{key}": one for key, one in schema.get("properties", {}).items()}
    yield from properties
    anys = [schema.get("additionalProperties"), *schema.get("patternProperties", {}).values()]
    below = [*properties.items(), (f"{above}[]", schema.get("items"))]
    below += [(f"{above}.*", one) for one in anys]
    below += [(above, one) for key in ("anyOf", "oneOf", "allOf") for one in schema.get(key, ())]
    for path, one in below:
        yield from schema_paths(one, document, path, inside)


def team_file():
    schema = json.loads(output("check", "--schema"))
    yield "team file", schema_paths(schema, schema)


def openapi():
    token = "made-up-token"
    serve = [sys.executable, "-m", "signoff", "serve", "--port", "0"]
    variables = os.environ | {"SIGNOFF_TOKEN": token}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(serve, env=variables, **pipes) as server:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stdout)
            url = f"{next(filter(None, found))[0]}/api/openapi.json"
            request = Request(url, headers={"Authorization": f"Bearer {token}"})
            with build_opener(ProxyHandler({})).open(request, timeout=60) as reply:
                return json.load(reply)
        finally:
            server.kill()


def dashboard():
    document = openapi()
    for route, methods in document["paths"].items():
        for method, operation in methods.items():
            yield f"{method.upper()} {route}", of_operation(operation, document)


def of_operation(operation, document):
    for one in operation.get("parameters", ()):
        yield (name := f"{one['in']} {one['name']}")
        yield from schema_paths(one["schema"], document, name)
    reply = operation["responses"].get("200", {})
    parts = {"body": operation.get("requestBody", {}), "reply": reply}
    for name, part in parts.items():
        schema = part.get("content", {}).get("application/json", {}).get("schema")
        yield from schema_paths(schema, document, name)


def main():
    parts = [python, commands, json_fields, team_file, dashboard]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        found = {title: sorted(set(names)) for part in parts for title, names in part()}
    print(json.dumps(found, indent=1, ensure_ascii=False))


if __name__ == "__main__":
    main()
