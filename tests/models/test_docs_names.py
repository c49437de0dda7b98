"""The manual names only models that pydantic-ai knows, and that are not being retired."""

import re

from pydantic_ai.models import known_model_names
from pydantic_ai.providers import _model_deprecations

from support import PROJECT

NAME = r"\b(?:openai|anthropic|google|azure-responses|bedrock|openrouter):[a-z][\w./:-]*\w"


def at_its_maker(name):
    if claude := re.fullmatch("openrouter:anthropic/(.*)", name):
        return f"anthropic:{claude[1].replace('.', '-')}"
    return name.replace("azure-responses:", "openai:")


def test_the_manual_names_only_current_models():
    patterns = ["README.md", "docs/**/*.md", "examples/*/*.yaml"]
    pages = [page for pattern in patterns for page in PROJECT.glob(pattern)]
    names = {at_its_maker(name) for page in pages for name in re.findall(NAME, page.read_text())}
    tables = (one for key, one in vars(_model_deprecations).items() if key.endswith("DEPRECATIONS"))
    retired = {model for table in tables for model in table}
    assert len(names) >= 4 and "claude-2.0" in retired
    assert names - set(known_model_names()) == set()
    assert {name.partition(":")[2] for name in names} & retired == set()
