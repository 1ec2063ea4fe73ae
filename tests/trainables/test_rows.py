from dataclasses import fields

import numpy as np
from scipy.sparse import csr_array

from skewtune_trainables.rows import Features, Rows


def test_every_field_is_cut_alike():
    own = np.arange(9)
    column = own[:, None]
    features = Features(column * 1.0, column, csr_array(column))
    rows = Rows(features, own, own, np.hstack([column] * 2), own, own)
    taken = rows[np.array([7, 2, 2])]
    cells = taken.features
    arrays = [getattr(taken, each.name) for each in fields(Rows) if each.name != "features"]
    for array in (cells.numbers, cells.categories, cells.term_counts.toarray(), *arrays):
        assert array.reshape(3, -1)[:, 0].tolist() == [7, 2, 2]
    bare = Rows(None, own, groups=own)[own[:2]].with_features("inputs")
    assert (bare.features, bare.weights, bare.groups.tolist()) == ("inputs", None, [0, 1])
