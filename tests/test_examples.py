import re
from pathlib import Path

import pytest

from tests import scripts

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("quickstart", r"\d+ shuffled batches; the first has the shape \(32, \d+\)"),
        ("text_classification", r"accuracy 0\.(8[5-9]|9\d)"),
        ("language_model", r"\d+ blocks of 128 tokens; resumed at the same batch: True"),
        ("question_answering", r"spans that decode to the answer: 100%"),
        ("image_classification", r"accuracy (0\.9\d|1\.00)"),
    ],
)
def test_example(name, output):
    assert re.search(output, scripts.run(EXAMPLES / f"{name}.py"))
