import pytest

from abc_edge.text.spacing import join_texts


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["北京", "欢迎", "你"], "北京欢迎你"),
        (["出口", "EXIT", "2", "号线"], "出口 EXIT 2 号线"),
        (["你好。", "《北京》"], "你好。《北京》"),
        (["とうきょう", "駅"], "とうきょう駅"),
        (["서울", "시청"], "서울 시청"),
        (["12", "34"], "12 34"),
        ([], ""),
    ],
)
def test_only_chinese_and_japanese_characters_are_joined_without_a_space(texts, expected):
    assert join_texts(texts) == expected
