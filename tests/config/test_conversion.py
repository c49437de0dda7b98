from datetime import date

import pytest
from pydantic import BaseModel

from signoff.config.conversion import converted
from signoff.config.fields import Columns, read_fields


def as_type(kind, written):
    return converted({"x": written}, Columns(read_fields({"x": kind})))["x"]


@pytest.mark.parametrize(
    ("kind", "written", "value"),
    [
        ("number", "$2,400", 2400),
        ("money", "$4.2 million", 4_200_000),
        ("money", "1.250,50 €", 1250.5),
        ("integer", "two (2)", 2),
        ("date", "30 June 2027", "2027-06-30"),
        ("date", "the 30th day of June, 2027", "2027-06-30"),
        ("date", "Not stated.", None),
        ("boolean", "No", False),
        ("choice=Shop,Office", "shop", "Shop"),
        ("choice=late,not stated", "Not stated", "not stated"),
        ("list", [7, "elm"], ["7", "elm"]),
    ],
)
def test_text_with_one_meaning_is_converted(kind, written, value):
    assert repr(as_type(kind, written)) == repr(value)


@pytest.mark.parametrize(
    ("kind", "written"),
    [
        *(("date", x) for x in ("01/02/2027", "June 2027", "the day after 30 June 2027")),
        *(("number", x) for x in ("1.250", "2 years", "less than 5", "5 to 7", "none")),
        *(("text", x) for x in ("$2,400", "30 June 2027", True)),
        ("boolean", "yes, unless it is late"),
        ("list", "Ann and Bo"),
    ],
)
def test_anything_else_is_left_as_it_was_written(kind, written):
    assert as_type(kind, written) == written


def test_it_reaches_into_a_teams_own_type():
    class Charge(BaseModel):
        due: date
        amount: float

    class Bill(BaseModel):
        charges: list[Charge]

    written = [{"due": "1 May 2027", "amount": "£12.50"}, {"due": "not stated", "amount": 3}]
    assert converted({"charges": written}, Bill.model_json_schema()) == {
        "charges": [{"due": "2027-05-01", "amount": 12.5}, written[1]]
    }
