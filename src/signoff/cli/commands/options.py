"""The arguments and options that several commands share."""

from typing import Annotated

from typer import Argument, Option

LEDGER = ".signoff/ledger.db"

Run = Annotated[str, Argument(metavar="RUN", help="The run's id.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document, and nothing else.")]
Ledger = Annotated[str, Option(metavar="PATH|URL", help="The ledger: a file, or postgresql://…")]
Temporal = Annotated[
    str | None, Option(metavar="HOST:PORT", help="Have `signoff worker` processes carry it out.")
]
TeamFile = Annotated[
    str | None, Option(metavar="FILE|NAME", help="A team file, or the name of a bundled team.")
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="A value that the team declares.")
]
Out = Annotated[
    str | None, Option(metavar="FILE", help="Write the result as .md, .html, .json, .csv or .xlsx.")
]
Public = Annotated[
    bool, Option("--public", help="The files are not private: sending them out needs no approval.")
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="For files that are not UTF-8.")]
ModelName = Annotated[
    str | None,
    Option(
        metavar="NAME", help="provider:model or local:HUB/REPO. By default, the embedded model."
    ),
]
BaseUrl = Annotated[str | None, Option(metavar="URL", help="An OpenAI-compatible server.")]
Mode = Annotated[
    str | None, Option(metavar="MODE", help="How the model replies: native, schema or text.")
]
Small = Annotated[
    bool, Option("--small-model", help="The model is small: give it short forms and tight limits.")
]
Price = Annotated[
    str | None,
    Option(
        metavar="IN,OUT[,READ[,WRITE]]",
        help="The model's dollars for a million tokens: input, output, cache read, cache write.",
    ),
]
Caps = Annotated[
    list[str] | None,
    Option(
        metavar="KEY=VALUE", help="A cap on tokens, usd, seconds, dispatches, tool_calls or depth."
    ),
]
