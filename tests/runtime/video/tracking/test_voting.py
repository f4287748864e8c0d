import numpy as np

from abc_edge import Word
from abc_edge.runtime.video.tracking.voting import TextVoter


def make_word(text, score):
    return Word(text, score, np.zeros((20, 2)), np.zeros((8, 2)), 1, ())


def test_leader_pools_case_variants_and_survives_close_votes():
    voter = TextVoter(make_word("H0TEL", 0.7))
    for text, score in [("HOTEL", 0.68), ("MOTEL", 0.7), ("Hotel", 0.7), ("HOTEL", 0.8)]:
        voter.add_vote(make_word(text, score))
    for text in ["MOTEL", "HOTEL", "HOTEI", "MOTEL", "MOTEL", "HOTEL"]:
        voter.add_vote(make_word(text, 0.7))
        assert voter.leader.text == "HOTEL"


def test_old_votes_decay():
    voter = TextVoter(make_word("HOTEL", 0.95))
    for text, score in [("HOTEL", 0.95)] * 5000 + [("MOTEL", 0.65)] * 60:
        voter.add_vote(make_word(text, score))
    assert voter.leader.text == "MOTEL"
