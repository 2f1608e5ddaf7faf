import pytest

import spinflow
from spinflow import reports


@pytest.mark.parametrize("name", ["\U000e0001x", "\U000e0100", "\U0010ffff"])
def test_a_letter_that_no_font_has_is_no_obstacle(name):
    graph = {"kind": "edges", "edges": [{"source": name, "target": "other", "weight": 0.3}]}
    page = reports.to_html(spinflow.diagnose(graph=graph))
    assert "<svg" in page
    assert "other" in page
