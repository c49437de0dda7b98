import re
import sysconfig
from pathlib import Path

import signoff
from signoff.core.chat import Reply
from signoff.testing import ScriptedModel
from support import finds_nothing, rereads, write

GUIDE = "Never use a bare except."


def bare_excepts(request):
    text = request.messages[-1].text
    found = re.findall(r"^\s*(except:.*)", text, re.M)
    rule = {"rule": GUIDE, "problem": "It catches everything."}
    return {"result": [{"quoted_line": line, **rule} for line in found]}


def pick(request):
    return {"number": int(re.search(r"^(\d)\. except:", request.messages[-1].text, re.M)[1])}


def scripted(work, pick=pick, **settings):
    return ScriptedModel(settings, work=work, reread=rereads(), search=finds_nothing, pick=pick)


def review(paths, model, guide=GUIDE):
    return signoff.run("Review.", paths, team="review", settings={"guide": guide}, model=model)


def test_200_real_source_files_give_one_report_by_file_and_line():
    library = Path(sysconfig.get_path("stdlib"))
    files = [*sorted(library.glob("*.py")), *sorted(library.glob("[a-e]*/*.py"))][:200]
    result = review(files, scripted(bare_excepts))
    assert (result.status, result.coverage.accepted) == ("complete", 200)
    firsts = {
        f"{file}:{lines.index(line) + 1}"
        for file in files
        for lines in [[" ".join(line.split()) for line in file.read_text().split("\n")]]
        for line in lines
        if line.startswith("except:")
    }
    assert len(firsts) > 10
    assert set(re.findall(r"^- (\S+): It catches", result.answer, re.M)) == firsts
    assert f"- {GUIDE} ({len(firsts)})" in result.answer


def test_an_invented_line_is_rejected_and_its_file_is_named_as_not_reviewed():
    write("a.py", "x = 1\n")
    invented = {"result": [{"quoted_line": "except:", "rule": GUIDE, "problem": "Bare."}]}
    result = review(["a.py"], scripted(lambda _: invented))
    assert result.coverage.missing == ["a.py"]
    assert "## Not reviewed\n\n- a.py" in result.answer and "Bare." not in result.answer


def test_findings_that_a_second_reader_cannot_pick_out_are_not_signed_off():
    def other(request):
        return {"number": pick(request)["number"] % 4 + 1}

    write("a.py", "import os\ntry:\n    f()\nexcept: pass\n")
    result = review(["a.py"], scripted(bare_excepts, pick=other))
    assert (result.status, result.stop_reason) == ("partial", "root_check_failed")
    assert "## Not confirmed\n\n- a.py:4" in result.answer and "## Findings" not in result.answer


def test_a_line_with_two_verdicts_is_pointed_out():
    for name in "ab":
        write(f"{name}.py", f"try: {name}()\nexcept: pass\n")

    def uneven(request):
        return bare_excepts(request) if "a.py" in request.messages[-1].text else {"result": []}

    result = review(["a.py", "b.py"], scripted(uneven))
    assert "- b.py:2: as a.py:2" in result.answer
    assert [item.nothing_found for item in result.items] == [False, True]


def test_a_small_model_can_only_quote_lines_of_the_file_and_is_given_the_guide():
    model = scripted(bare_excepts, small=True)
    review([write("a.py", "try:\n    f()\nexcept: pass\n")], model, write("STYLE.md", GUIDE))
    request = model.requests[0]
    line = request.shape["$defs"]["ShortFinding"]["properties"]["quoted_line"]
    assert line["enum"] == ["try:", "f()", "except: pass"]
    assert GUIDE in request.messages[0].text


def test_the_findings_of_a_long_file_are_all_kept():
    def short_sighted(request):
        too_long = len(request.messages[-1].text) > 4000
        return Reply(finish="overflow") if too_long else bare_excepts(request)

    write("a.py", "".join("x = 1\n" * 300 + f"except: f{n}()\n" for n in range(4)))
    result = review(["a.py"], scripted(short_sighted))
    assert result.items[0].parts > 1
    assert re.findall(r"^- a.py:(\d+)", result.answer, re.M) == ["301", "602", "903", "1204"]


def test_a_line_is_found_though_its_quote_marks_were_retyped():
    write("a.py", "x = 1\nexcept: log(\u201coops\u201d)\n")
    finding = {"quoted_line": 'except: log("oops")', "rule": GUIDE, "problem": "Bare."}
    result = review(["a.py"], scripted(lambda _: {"result": [finding]}))
    assert result.status == "complete"
    assert f"- a.py:2: Bare. ({GUIDE})\n\n      except: log(\u201coops\u201d)" in result.answer


DIFF = """\
diff --git a/app.py b/app.py
--- a/app.py
+++ b/app.py
@@ -10,3 +10,3 @@ def main():
 start()
--- gone
+try: f()
 except: pass
@@ -40 +40,3 @@
 try: g()
+except: pass
+done()
"""


def test_a_finding_in_a_diff_is_placed_in_the_changed_file_and_confirmed_in_context():
    def picks(request):
        asked = request.messages[-1].text
        assert "  @@ -40 +40,3 @@\n   try: g()\n  +except: pass" in asked
        return {"number": int(re.search(r"^(\d)\. \+except:", asked, re.M)[1])}

    finding = {"quoted_line": "except: pass", "rule": GUIDE, "problem": "Bare."}
    model = scripted(lambda _: {"result": [finding | {"context": [{"quote": "start()"}]}]}, picks)
    result = review([write("change.diff", DIFF)], model)
    assert result.status == "complete"
    assert "- app.py:41 (change.diff:11): Bare." in result.answer
    assert "start()" in [one.quote for one in result.items[0].evidence]
