import pickle
from collections import Counter

import msgpack
import numpy as np
import pytest
import scipy

from bayesseq import Notes, ProgramError
from bayesseq.core.records import Counts
from bayesseq.dataset.codec import decode, encode


@pytest.mark.parametrize(
    "value",
    [(1, [2.5, None]), {("a", "b"): {"c"}}, Counter(a=2), -(10**30), "\ud800", slice(1, 4), Counts({"A": None}, 2)],
    ids=ascii,
)
def test_a_value_comes_back_with_its_type(value):
    assert repr(decode(encode(value))) == repr(value)


def test_arrays_and_notes_come_back():
    arrays = [np.arange(2000).reshape(2, -1), np.arange(2000) * 2**40, np.zeros((0, 3)), np.eye(2, dtype=bool).T]
    for found, given in zip(decode(encode(arrays)), arrays, strict=True):
        np.testing.assert_array_equal(found, given, strict=True)
    assert decode(encode(scipy.sparse.csr_array(np.eye(2, 3)))).toarray().tolist() == np.eye(2, 3).tolist()
    (notes := Notes()).repair("mended", "line 1")
    assert decode(encode(notes)) == notes


def test_only_known_classes_are_written_or_made():
    with pytest.raises(ProgramError, match="a function cannot be kept"):
        encode(lambda: 0)
    with pytest.raises(KeyError):
        decode(msgpack.packb(msgpack.ExtType(0, encode(["print", "ran"]))))
    with pytest.raises(msgpack.ExtraData):
        decode(pickle.dumps(Counts({})))
