import random

from signoff.checks.passages import Passage, Query, Search, likeliest_first, split


def order(question, *texts, wants=None):
    return [*likeliest_first([Passage("a", 0, text) for text in texts], Query(question, wants))]


def test_passages_are_short_and_lose_nothing():
    draw = random.Random(1)
    pieces = ["rent", "Acme Inc.", "ends.", "\n", "\n\n", ";", "租金。", "x" * 90]
    for _ in range(50):
        text = " ".join(draw.choices(pieces, k=draw.randrange(200)))
        passages = [*split("a", text, 120)]
        assert all(text[one.start : one.end] == one.text[:120] for one in passages)
        assert "".join("".join(one.text for one in passages).split()) == "".join(text.split())


def test_a_passage_does_not_end_at_an_abbreviation():
    text = "The shop is let today. It goes to Acme Inc. (the tenant) for many years to come."
    assert next(split("a", text, 50)).text == "The shop is let today. "


def test_the_words_that_make_a_question_do_not_count():
    assert order("What is the rent?", "What is what is the what?", "Rents rise.", "No.")[0] == 1


def test_a_passage_with_the_wanted_figure_comes_first():
    texts = "The lease ends when the lease ends.", "It ends in 3 years.", "Signed 4 May 2019."
    assert order("When does the lease end?", *texts) == [0, 1, 2]
    assert order("When does the lease end?", *texts, wants="date")[0] == 2
    assert order("How long until the lease ends?", *texts)[0] == 1


def test_a_further_look_shows_only_what_was_not_read():
    text = "\n\n".join(f"Clause {n} is about the {'roof ' * 90}." for n in range(10))
    search = Search({"a": text}, Query("Which clause is about the roof?"))
    read, unread = search.read(1), search.unread(1)
    assert read[0].start == 0 and unread
    assert all(new.start >= old.end or new.end <= old.start for old in read for new in unread)
