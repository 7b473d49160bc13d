"""HMM-crowd (Nguyen et al. 2017): BSC-seq's chain and words, with sources that forget their last label.

    O --> tag 0 --> tag 1 --> tag 2 ...        a Markov chain
           | \\       | \\       | \\
           |  word   |  word   |  word
           v         v         v
         label     label     label ...         for each source that read the record
"""

from bayesseq.models import annotators
from bayesseq.models.bsc_seq import bsc_seq
from bayesseq.ppl import Batch, PriorTables


def hmm_crowd(batch: Batch, priors: PriorTables, annotator: annotators.Annotator = annotators.cv) -> None:
    bsc_seq(batch, priors, annotator)
