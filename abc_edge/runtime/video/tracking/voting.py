"""Voting among the recognitions of one word whose pixels have not changed."""

from dataclasses import dataclass, field

from abc_edge.runtime.results import Word

# Hysteresis: a competitor needs this multiple of the leader's weight, so a close vote is stable.
_TAKEOVER_RATIO = 1.5
# Each vote multiplies the weights of all earlier votes by this.
_DECAY = 0.95
_SCORE_EXPONENT = 4
_MAX_CANDIDATES = 16


@dataclass
class TextCandidate:
    """The votes for one text, ignoring case."""

    best_word: Word
    """The recognition with the highest score."""
    text: str
    """The leading capitalization."""
    vote_count: int = 0
    case_weights: dict[str, float] = field(default_factory=dict)

    @property
    def weight(self) -> float:
        return sum(self.case_weights.values())

    def add_vote(self, word: Word) -> None:
        self.vote_count += 1
        weights = self.case_weights
        weights[word.text] = weights.get(word.text, 0) + word.score**_SCORE_EXPONENT
        if weights[word.text] > _TAKEOVER_RATIO * weights[self.text]:
            self.text = word.text
        if word.score > self.best_word.score:
            self.best_word = word


class TextVoter:
    """Elects a `leader` from recognitions, weighted by score. `word` is the first vote."""

    def __init__(self, word: Word) -> None:
        self.leader = TextCandidate(word, word.text)
        self._candidates = {word.text.lower(): self.leader}
        self.add_vote(word)

    def add_vote(self, word: Word) -> None:
        """Count `word`. If the leading text changes, it changes to the text of `word`."""
        candidates = self._candidates
        for candidate in candidates.values():
            for text in candidate.case_weights:
                candidate.case_weights[text] *= _DECAY
        candidate = candidates.setdefault(word.text.lower(), TextCandidate(word, word.text))
        candidate.add_vote(word)
        if candidate.weight > _TAKEOVER_RATIO * self.leader.weight:
            self.leader = candidate
        if len(candidates) > _MAX_CANDIDATES:
            competitors = (key for key in candidates if candidates[key] is not self.leader)
            del candidates[min(competitors, key=lambda key: candidates[key].weight)]
