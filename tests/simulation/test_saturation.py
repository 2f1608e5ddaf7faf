import pytest

import spinflow


@pytest.mark.parametrize("fields", [0, 400])
@pytest.mark.parametrize("weight", [200, 400, 1e6])
@pytest.mark.parametrize(("n_nodes", "draws"), [(3, None), (20, 1000)])
def test_weights_that_leave_no_doubt_are_diagnosed_as_singular(n_nodes, draws, weight, fields):
    chain = {"kind": "chain", "n_nodes": n_nodes, "weight": weight, "signs": "mixed"}
    assert spinflow.diagnose(graph=chain, fields=fields, draws=draws).diagnostics.c_min == 0
