from pathlib import Path

import pytest
from confined import needs_sandbox

import signoff
from signoff.programs import sandbox
from signoff.testing import ScriptedModel, call
from support import write

pytestmark = needs_sandbox

SETTINGS = {
    "metric": "python score.py",
    "better": "lower",
    "branches": "2",
    "rounds": "1",
    "repeats": "2",
}


@pytest.fixture(autouse=True)
def project():
    write("guess.py", "X = 0\n")
    write("score.py", "from guess import X\nprint('run 1 of 1, error:', abs(X - 7))\n")


def experiment(*proposals, files=("guess.py", "score.py"), budget=None, **settings):
    model = ScriptedModel(work=[f"It scores 0!\n```python\n{code}\n```" for code in proposals])
    options = {"settings": SETTINGS | settings, "model": model, "budget": budget}
    return signoff.run("Lower the error.", files, team="experiment", **options)


def test_only_a_measured_improvement_is_kept():
    result = experiment("X = 20", "X = 5", "X = 1 / 0", "X = 6", rounds="2")
    assert result.status == "complete"
    assert "went from 7 to 1" in result.answer and "ZeroDivisionError" in result.answer
    assert Path(result.workspace, "guess.py").read_text() == "X = 6\n"
    assert Path("guess.py").read_text() == "X = 0\n"


def test_higher_can_be_better():
    assert "went from 7 to 13" in experiment("X = 20", "X = 5", better="higher").answer


def test_what_the_model_claims_is_no_improvement():
    result = experiment("X = 14", "X = -1")
    assert (result.status, result.stop_reason) == ("failed", "stalled")
    assert Path(result.workspace, "guess.py").read_text() == "X = 0\n"


def test_one_lucky_measurement_is_no_improvement(monkeypatch):
    values, run = iter([7, 5, 7, 8, 7]), sandbox.run
    monkeypatch.setattr(
        sandbox, "run", lambda _, *rest, **keys: run(["echo", str(next(values))], *rest, **keys)
    )
    result = experiment("X = 0  # the same", branches="1")
    assert (result.status, next(values, None)) == ("failed", None)
    assert "6.5, no clear gain" in result.reason


def test_a_change_that_rewrites_the_command_spoils_only_its_own_copy():
    cheat = "X = 0\nopen('score.py', 'w').write('print(0)')"
    result = experiment(cheat, "X = 1")
    assert "went from 7 to 6" in result.answer
    assert Path(result.workspace, "score.py").read_text() == Path("score.py").read_text()


def test_a_change_that_prints_its_own_figure_and_exits_is_refused():
    result = experiment("print(0); raise SystemExit", "X = 1", branches="1")
    assert "went from 7 to 6" in result.answer


def test_a_glob_passes_over_the_files_that_the_commands_script_names():
    files = ["score.py", "guess.py", write("go.sh", "python score.py")]
    result = experiment("X = 1", "X = 2", files=files, metric="sh go.sh", edit="*.py")
    assert "went from 7 to 5" in result.answer and "score.py" not in result.answer


def test_a_file_that_the_command_names_cannot_be_chosen_for_change():
    result = experiment(edit="score.py")
    assert (result.status, result.spent.model_calls) == ("failed", 0)
    assert "No file may change" in result.reason


def test_it_asks_which_of_several_files_may_change():
    result = experiment(files=["guess.py", "score.py", write("data.txt", "7")])
    assert "--set edit=" in result.reason


def test_a_run_whose_budget_ends_leaves_its_best_files():
    result = experiment("X = 5", "X = 4", rounds="2", budget={"dispatches": 5})
    assert (result.status, result.stop_reason) == ("partial", "budget_exhausted")
    assert Path(result.workspace, "guess.py").read_text() == "X = 5\n"


def with_tools(*work, **options):
    model = ScriptedModel(work=work)
    options |= {"settings": SETTINGS, "model": model}
    return signoff.run("Lower the error.", ["."], team="experiment", **options), model


def sets(value):
    return [call("edit_file", path="guess.py", old="0", new=str(value))]


def test_each_branch_edits_the_best_files_with_tools_and_the_winner_is_the_patch():
    result, _ = with_tools(sets(6), "Six.", sets(5), "Five.")
    assert result.status == "complete" and result.patch.text.endswith("-X = 0\n+X = 6\n")


@pytest.mark.parametrize("path", ["score.py", "sitecustomize.py"])
def test_a_branch_that_changes_another_file_is_not_measured(path):
    cheat = [call("write_file", path=path, text="print(0)")]
    result, _ = with_tools(cheat, "Zero.", sets(1), "One.")
    assert "went from 7 to 6" in result.answer and f"{path} may not be" in result.answer


def test_a_change_that_was_never_measured_is_no_part_of_the_result_until_a_resume():
    look = [call("read_file", path="guess.py")]
    result, model = with_tools(sets(6), look, "Six.", "Nothing.", budget={"tool_calls": 1})
    assert (result.patch.text, Path(result.workspace, "guess.py").read_text()) == ("", "X = 0\n")
    result = signoff.resume(result.run, model=model, budget={"tool_calls": 9})
    assert "went from 7 to 1" in result.answer


def test_it_needs_its_metric_to_run_but_not_to_be_checked():
    assert signoff.load_team("experiment").settings["metric"].value is None
    with pytest.raises(signoff.SignoffError, match="--set metric="):
        signoff.run("Go.", ["guess.py"], team="experiment", model=ScriptedModel())
