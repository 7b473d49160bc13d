"""The tuned numbers of `auto`. docs/auto.md has the formulas, and docs/benchmarks.md what each is worth."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    vote: float = 1.3
    """The power of the vote in the chain. It holds the tags near what the sources meant."""
    tables: float = 0.6
    """The power of a source's table. It is under 1 because sources are not independent."""
    words: float = 1.2
    """The power of the words, which are the only evidence that reaches from one record to another."""
    against: float = 2
    """More power for a shape that speaks against a tag. A shape rules out far better than it rules in."""
    precision: float = 9
    """How steeply a mark's votes rise with precision. Sources that agree look more alike than they are."""
    prior: float = 0.25
    """The votes for a span, and against it, before any source speaks."""
    edge: float = 0.03
    """The same for ending a span and for going on. It is small, so that an edge is one that somebody gave."""
    first_silence: float = 2.5
    """How much more an O counts in the first vote. Recall against the other sources is well below the true one."""
    likeness: float = 8
    """The power of the Jaccard index that makes sources kin. Only nearly equal ones are, as good ones agree too."""
    steady: float = 10
    """The power that turns "how often" into "nearly always", for a source that marks a word wherever it occurs."""
    spans: float = 15
    """With this many spans, a source's own rates count as much as those of all the sources."""
    data: float = 300
    """The same for its table, in answers; and the spans of a type that give `against` half its strength."""
    seats: float = 3000
    """With this many spans of each type, and words that keep their tag half the time, the chain equals the sources."""
    cut: float = 0.4
    """The least share of the poll that keeps a span. F1 is best at half its own value, and that is often near 0.8."""
    temperature: float = 0.3
    """The power of the chain in a probability, as it counts much of its evidence twice. It changes no span."""


CONSTANTS = Constants()
