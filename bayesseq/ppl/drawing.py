"""Reading drawn data out of a program's trace."""

from typing import Any

import numpy as np
import torch

from bayesseq.core.arrays import Ints
from bayesseq.ppl.batch import Batch
from bayesseq.support.errors import ProgramError


def drawn(trace: Any, site: str, batch: Batch) -> Ints | None:
    """[token, slot] (one slot unless it is the sources'): the values of the sites `site`_0, `site`_1 and so on."""
    names = [f"{site}_{position}" for position in range(int(np.diff(batch.offsets).max(initial=0)))]
    if not names or names[0] not in trace.nodes:
        return None
    values = torch.stack([trace.nodes[name]["value"] for name in names], dim=1)
    return values[batch.row, batch.position].cpu().numpy().astype(np.int64)


def drawn_labels(trace: Any, batch: Batch) -> Ints:
    """[token, slot]: the sources' labels, O where they did not judge."""
    labels = drawn(trace, "label", batch)
    if labels is None:
        raise ProgramError('the model drew no labels. Name the sources\' site f"label_{token}".')
    return labels * batch.judged.cpu().numpy()
