from pathlib import Path

import pytest

from signoff.inputs.documents import read_document

FONTS = r"{\fonttbl{\f0 Arial;}{\f1\fcharset2 Wingdings;}{\f2\fcharset128 Mincho;}}"


def read(body):
    Path("a.rtf").write_text(rf"{{\rtf1\ansi{FONTS}\f0 {body}}}")
    return read_document(Path("a.rtf"), None)


def box(state):
    return rf"{{\field{{\*\fldinst FORMCHECKBOX {{\*\formfield{{\fftype1{state}}}}}}}{{\fldrslt}}}}"


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (box(r"\ffres1") + box(r"\ffres0\ffdefres1") + box(r"\ffres25\ffdefres1"), "☒☐☒"),
        (r"{\f1 \'fe}{\f1\u-3928\'a8}", "☑☐"),
        (r'{\field{\*\fldinst SYMBOL 254 \\f "Wingdings" \\s 12}{\fldrslt\f1}}', "☑"),
        (r"\v not\emdash \v0 so", "[hidden: not—]so"),
        (r"{\v\f2 \'82\'a0}", "[hidden: あ]"),
        (r"10\super 2\nosupersub  m", "10² m"),
        (r"{\deleted 8\par}9", "9"),
        ("caf\\u233\n\\'e9 \\{a\\}", "café {a}"),
    ],
)
def test_a_sentence_has_what_it_shows(source, text):
    assert read(f"It is {source}.").text == f"It is {text}."


def test_a_list_has_its_numbers_whether_or_not_the_file_spells_them_out():
    spelled = r"{\listtext (c)\tab}\ls1 Rent\par{\listtext\f1 \'a7\tab}\ls2 Pets\par"
    assert read(spelled).text == "(c) Rent\n\n* Pets"
    lists = (
        r"{\*\listtable{\list{\listlevel\levelnfc0\levelstartat7}\listid1}}"
        r"{\*\listoverridetable{\listoverride\listid1\ls1}}"
    )
    assert read(rf"{lists}\ls1 Rent\par Pets\par\pard").text == "7. Rent\n8. Pets"


def test_an_embedded_object_is_an_unread_part():
    item = read(r"Terms{\object\objemb{\*\objdata 0105}{\result{\pict\wmetafile8 00}}}")
    assert (item.text, [part.where for part in item.unread]) == ("Terms", ["embedded object 1"])
