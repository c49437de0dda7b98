"""A figure in prose stands in its grounds, or follows from them by a formula."""

import pytest

from signoff.checks.figures import unfounded

GROUNDS = [
    "List what is due by 30 September.",
    "The fee is $100 and the deposit is $250, plus 8% tax.",
    "It runs for two (2) years and ends on June 30, 2027, with 90 days' notice.",
    "Revenue was $4,213,000 in FY2025, and the ratio 0.375.",
    "units,price\n17,3.456",
    "It takes 5-9 weeks, on Python 3.11.4, and printed [410,520].",
]


@pytest.mark.parametrize(
    "text",
    [
        "The fee is 100 dollars, due by September 30.",
        "$100 + $250 = $350, so pay $350.",
        "Pay $350 ($100 + $250 = $350).",
        "The total is **$350** = $100 + $250.",
        "$100 (fee) + $250 (deposit) = **$350**",
        "$100 fee [root/a] + $250 deposit [root/b] = $350 in all",
        "$250-$100=$150, 250-100=150 and 250 minus 100 equals 150",
        "$100/month x 12 months = $1,200 a year",
        "($100 + $250) / 2 = $175",
        "$250 * (1 + 8%) = $270",
        "Pay $350 in all ($100 + $250), or $1,200 a year (12 x $100).",
        "$100 plus $250 comes to $350.",
        "$250 * 1.08 = $270, so $250 + 8% = $270 for the 3rd bill.",
        "Total = 100 + 250\n      = 350",
        "8% of $250 = $20",
        "100 / 250 = 40%, or 100/250 * 100 = 40%",
        "250 / 17 = 14.71, and 250 / 17 ≈ 15",
        "$100 * (1 + 8%)^2 = $116.64",
        "100 + 250 = 350 * 2 = 700",
        "100 * 12 + 250 * 2 = 1,200 + 500 = 1,700",
        "30 June 2027 - 90 days = 1 April 2027",
        "It ends in June 2027, on the 30th: 2027-06-30, so in 2027.",
        "It runs for 24 months.",
        "Revenue was $4.2 million, or about $4,200,000, in 2025. The ratio was 37.5%.",
        "17 at 3.46, then 410 and 520.",
        "It takes 5 to 9 weeks, or 5\u20139, on Python 3.11.",
        "Upgrade urllib3 to 2.0.7 or v2.1 in Q3, for COVID-19, as version 6.4 says.",
        "See 2019-report.pdf, rows.csv:41, https://example.com/77 and page 44 [root/read-31] [66].",
        "There are 3 things, for two reasons:\n\n1. Pay.\n2. Sign.\n3) Wait.",
        "| # | Fee |\n|---|---|\n| 1 | $100 |\n| 2 | $250 |\n| 3 | $100 |",
        "3 leases allow it [root/a] [root/b] [root/c].",
        "```python\nx = 77 + 1\n```",
    ],
)
def test_right_work_passes(text):
    assert unfounded(text, GROUNDS) == []


@pytest.mark.parametrize(
    ("text", "feedback"),
    [
        ("$100 + $250 = $530", '"$100 + $250 = $530" is wrong: it comes to 350.'),
        ("$100 + $250 = $250", "it comes to 350."),
        ("$530 = $100 + $250", "it comes to 350."),
        ("$100 + $250 = $351", "it comes to 350."),
        ("$100 + $250 = $400", "it comes to 350."),
        ("100 / 250 = 45%", "it comes to 40."),
        ("100 + 250 * 2 = 700", "it comes to 600."),
        ("30 June 2027 - 90 days = 1 March 2027", "it comes to 2027-04-01."),
        ("100 / (250 - 250) = 17", "Code cannot work out"),
        ("250 ^ 250 ^ 250 = 17", "Code cannot work out"),
        ("The total is $350.", "$350 is not in the evidence"),
        ("Pay $530 ($100 + $250).", "$530 is not"),
        ("$250 + 8% = $280", "it comes to 270."),
        ("It is due on the 3rd of each month.", "3 is not"),
        ("The fee is €100.", "€100 is not"),
        ("The tax is $8.", "$8 is not"),
        ("Revenue was $4.2 billion.", "$4.2 billion is not"),
        ("Revenue was $4,200,000.", "$4,200,000 is not"),
        ("Revenue was $213.", "$213 is not"),
        ("The fee is five hundred dollars.", "five hundred dollars is not"),
        ("It runs for three years.", "three is not"),
        ("The notice is 30 days.", "30 is not"),
        ("It ends on 30 July 2027.", "30 July 2027 is not"),
        ("It ends on 30 June 2025.", "30 June 2025 is not"),
        ("It takes 5-11 weeks.", "11 is not"),
        ("It opens at 10:45.", "10:45 is not"),
        ("530.", "530 is not"),
    ],
)
def test_a_figure_from_nowhere_is_named(text, feedback):
    [why] = unfounded(text, GROUNDS)
    assert feedback in why


def test_formulas_may_come_apart_from_the_text_and_chain_in_any_order():
    assert unfounded("Pay $4,200.", GROUNDS, ["350 * 12 = 4200", "100 + 250 = 350"]) == []
    [why] = unfounded("Pay $530.", GROUNDS, ["100 + 250 = 530"])
    assert why == '"100 + 250 = 530" is wrong: it comes to 350.'


@pytest.mark.parametrize(
    "formulas",
    [
        ["280 + 250 = 530"],
        ["530 = 530"],
        ["530 * 1 = 530"],
        ["530 - 250 = 280", "280 + 250 = 530"],
        ["410 + 60 + 60 = 530"],
        ["__import__('os').getpid() = 530"],
    ],
)
def test_a_formula_over_figures_from_nowhere_proves_nothing(formulas):
    assert len(unfounded("Pay $530.", GROUNDS, formulas)) == 1


def test_a_count_grounds_no_amount_and_no_period():
    assert unfounded("All 46 leases were read.", [], counts=[46]) == []
    assert len(unfounded("It is $46 for 46 days.", [], counts=[46])) == 2


def test_a_wrong_sum_in_a_source_may_be_reported():
    assert unfounded("The bill says 100 + 250 = 530.", ["Due: 100+250=530"]) == []


def test_a_table_in_thousands_grounds_the_full_amount():
    assert unfounded("Sales were $4.2 million.", ["(in thousands)\nSales 4,200"]) == []
