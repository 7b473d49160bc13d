"""Counts do not say where a span ends, so a prior does."""

from typing import NamedTuple

import numpy as np
import torch

from bayesseq.taggers.network import Network


class Boundaries(NamedTuple):
    """Log weights: of O at the start of training, of going on with a span, and of opening another of its type."""

    outside: float
    go_on: float
    reopen: float

    def impose(self, network: Network) -> None:
        """B and I of a type also share their score, so a word that looks like a name anywhere does everywhere."""
        network.share_within_types()
        spanning = np.arange(1, len(network.steps))
        with torch.no_grad():
            network.output.bias[0] = self.outside
            network.steps[spanning, spanning + spanning % 2] = self.go_on
            network.steps[spanning, spanning + spanning % 2 - 1] = self.reopen
        network.steps.requires_grad_(False)


MILD = Boundaries(4.0, 3.0, -2.0)
EVEN = Boundaries(4.0, 4.0, -2.0)
"""For a learner that draws taggings. A span goes on as readily as O does, so that long ones are drawn too."""
FIRM = Boundaries(6.0, 7.5, -4.0)
"""For counts without runs of O, which cannot show that a word was left out between two spans."""
