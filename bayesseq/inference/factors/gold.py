"""Gold labels as evidence."""

import numpy as np

from bayesseq.core.arrays import Floats
from bayesseq.dataset.blocks import Block
from bayesseq.inference.factors.base import Factor


class Gold(Factor):
    """Known tags, as a hard constraint."""

    def add_scores(self, block: Block, scores: Floats) -> None:
        if len(block.gold_token):
            kept = scores[block.gold_token, block.gold_tag]
            scores[block.gold_token] = -np.inf
            scores[block.gold_token, block.gold_tag] = kept
            scores[block.closed, 2::2] = -np.inf
