"""docs/reference/saving.md describes what is really written."""

import json

import numpy as np

from tests.serving.files import unpack
from tests.serving.policies import ARMS, DIM, PROBE, log, make, seasoned
from tests.serving.processes import ROOT


def undocumented(names):
    page = (ROOT / "docs/reference/saving.md").read_text(encoding="utf-8")
    first_cells = "".join(line.split("|")[1] for line in page.splitlines() if line.startswith("|"))
    return [name for name in names if f"`{name}`" not in first_cells]


def test_every_field_and_array_is_in_the_reference(kind, tmp_path):
    seasoned(kind).save(tmp_path / "policy.npz")
    header, arrays = unpack(tmp_path / "policy.npz")
    assert not undocumented([*header, *header.get("fit", ()), *arrays])


def test_every_field_of_a_decision_is_in_the_reference():
    message = json.loads(seasoned("gradient").rank(PROBE, 1, "ann", ARMS).to_json())
    assert not undocumented([*message, *message["choices"][0]])


def test_a_models_arrays_mean_what_the_reference_says(tmp_path):
    rows = log(20)
    make("shared", ridge=2.0).learn(**rows, weights=np.full(20, 3)).save(tmp_path / "policy.npz")
    _, arrays = unpack(tmp_path / "policy.npz")
    z = np.sqrt(3) * np.column_stack([rows["features"], rows["rewards"]])
    sums, lower = z.T @ z, np.eye(DIM)
    inverse = np.linalg.inv(sums[:DIM, :DIM] + 2 * np.eye(DIM))
    lower[np.tril_indices(DIM, -1)] = arrays["owner_lower"][0]
    np.testing.assert_allclose(arrays["owner_sums"][0], sums[np.tril_indices(DIM + 1)])
    np.testing.assert_allclose(arrays["owner_weights"][0], inverse @ sums[DIM, :DIM])
    np.testing.assert_allclose(lower.T * arrays["owner_diagonal"][0] @ lower, inverse)
