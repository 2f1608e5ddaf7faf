"""An earlier job's fit, as its JSON. It is not validated, because most of it is large and not needed."""

from typing import Any, Literal

from pydantic_core import from_json

from spinflow.errors import InputError
from spinflow.tasks.context import Context

Fit = dict[str, Any]
Wanted = Literal["a fit", "an Ising fit", "a regression fit"]


def load_fit(job: str, context: Context, wanted: Wanted = "a fit") -> Fit:
    fit: Fit = from_json(context.result(job))
    is_ising, is_regression = {"model", "codings"} <= fit.keys(), "raw_coefficients" in fit
    found = {"a fit": is_ising or is_regression, "an Ising fit": is_ising, "a regression fit": is_regression}
    if not found[wanted]:
        raise InputError(f"The result that `job` names is not {wanted}.")
    return fit
