import pytest

from signoff.models import token_counts

# Made up, each with its count by the embedded model's tokenizer.
TEXTS = [
    ("The tenant shall pay $2,400.50 on the first day of each month, until 30 June 2027.", 26),
    ('{"rent": 2400, "parties": ["Ada Stone", "Birch Ltd"], "end": "2031-05-04"}', 31),
    ("Арендатор платит за квартиру в первый день каждого месяца.", 15),
    ("يدفع المستأجر الإيجار في اليوم الأول من كل شهر.", 15),
    ("承租人应当在每个月的第一天支付租金。直到合同结束。", 20),
    ("ผู้เช่าต้องชำระค่าเช่าในวันแรกของทุกเดือน", 20),
]


@pytest.mark.parametrize(("text", "tokens"), TEXTS)
def test_a_count_is_near_a_real_tokenizers_in_several_scripts(text, tokens):
    assert token_counts.of_text(text) == pytest.approx(tokens, rel=0.2)
