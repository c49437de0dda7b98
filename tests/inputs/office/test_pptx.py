import io
from pathlib import Path

import pytest
from lxml import etree
from pptx import Presentation
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Inches

from signoff.inputs.documents import read_document

A = "{http://schemas.openxmlformats.org/drawingml/2006/main}"


@pytest.fixture
def deck():
    return Presentation()


@pytest.fixture
def shapes(deck):
    return deck.slides.add_slide(deck.slide_layouts[5]).shapes


def read(deck):
    deck.save("a.pptx")
    return read_document(Path("a.pptx"), None)


def box(shapes, text, top=0):
    (shape := shapes.add_textbox(0, top, 9, 9)).text = text
    return shape


def test_the_title_comes_first_and_the_rest_from_top_to_bottom(deck, shapes):
    box(shapes, "Below", top=50)
    box(shapes.add_group_shape().shapes, "Above", top=10)
    box(shapes, "Old", top=90).element.find(".//{*}cNvPr").set("hidden", "1")
    shapes.title.text = "Rents"
    assert read(deck).text == "# Rents\n\nAbove\n\nBelow\n\n[hidden: Old]"


def test_a_list_has_its_automatic_numbers(deck, shapes):
    for paragraph in box(shapes, "Rent\nPets").text_frame.paragraphs:
        settings = paragraph._p.get_or_add_pPr()
        etree.SubElement(settings, f"{A}buAutoNum", type="alphaLcParenBoth", startAt="3")
    assert read(deck).text == "(c) Rent\n(d) Pets"


def test_a_chart_gives_its_values(deck, shapes):
    data = CategoryChartData(number_format="0.0%")
    data.categories = ["Shops", "Flats"]
    data.add_series("Rise", [None, 0.045])
    data.add_series("Fall", [0.01, 0.02])
    shapes.add_chart(XL_CHART_TYPE.BAR_CLUSTERED, 0, 0, 9, 9, data)
    assert read(deck).text.splitlines()[3:] == ["| Shops |  | 1.0% |", "| Flats | 4.5% | 2.0% |"]


def test_one_odd_shape_does_not_cost_the_deck(deck, shapes):
    box(shapes, "No geometry").element.spPr.clear()
    run = box(shapes, "Odd").text_frame.paragraphs[0].runs[0]
    run.font._element.set("baseline", "high")
    shapes.add_ole_object(io.BytesIO(b"A made-up file."), "Package", 0, 5)
    item = read(deck)
    assert item.text == "No geometry"
    assert [one.where for one in item.unread] == ["slide 1, shape 1", "slide 1, embedded object 1"]


def test_boxes_that_were_lined_up_by_eye_are_read_from_left_to_right(deck, shapes):
    box(shapes, "10 euros", top=Inches(2.05))
    box(shapes, "90 euros", top=Inches(2)).left = Inches(5)
    assert read(deck).text == "10 euros\n\n90 euros"


def test_a_film_is_an_unread_part(deck, shapes):
    shapes.title.text = "Tour"
    shapes.add_movie(io.BytesIO(b"A made-up film."), 0, 0, 9, 9, mime_type="video/mp4")
    assert [one.where for one in read(deck).unread] == ["slide 1, recording 1"]
