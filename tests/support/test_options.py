import numpy as np
import pytest

from bayesseq import UsageError
from bayesseq.support.options import whole_number


@pytest.mark.parametrize(
    ("value", "wanted"), [(0, "of 1 or more"), ("2", "of 1 or more"), (2**63, "below 2"), (np.uint64(2**63), "below 2")]
)
def test_a_whole_number_is_refused_with_the_limit_that_it_passed(value, wanted):
    with pytest.raises(UsageError, match=wanted):
        whole_number("--threads", value)
