#!/usr/bin/env bash
# Downloads the fonts and the word list that edge-zh-w4a4.toml needs besides those of
# fetch-assets.sh, which has the same requirements.
# Usage: recipes/fetch-chinese-assets.sh OUTPUT_DIRECTORY
#
#   chinese-fonts/            training fonts
#   held-out-chinese-fonts/   fonts that no recipe trains on, for benchmarks
#   chinese-words/            simplified and traditional words, by descending frequency
set -euo pipefail
mkdir -p "${1:?usage: fetch-chinese-assets.sh OUTPUT_DIRECTORY}"/{,held-out-}chinese-fonts
mkdir -p "$1/chinese-words"
assets=$(cd "$1" && pwd)
temporary_directory=$(mktemp -d)
trap 'rm -rf "$temporary_directory"' EXIT
cd "$temporary_directory"

apt-get download python3-jieba rime-essay \
    fonts-{noto-cjk,wqy-zenhei,wqy-microhei,arphic-ukai,arphic-uming,lxgw-wenkai,smiley-sans}
for package in *.deb; do dpkg-deb -x "$package" .; done
find usr -type f \( -name 'wqy-*.ttc' -o -name 'ukai.ttc' -o -name 'uming.ttc' \
    -o -name 'NotoSansCJK-*.ttc' -o -name 'LXGWWenKai-Bold.ttf' -o -name 'SmileySans*.ttf' \) \
    -exec cp {} "$assets/chinese-fonts" \;

# Usage: copy_fontsource DESTINATION WEIGHT_PATTERN FAMILY...
copy_fontsource() {
    for family in "${@:3}"; do
        tar -xzf "$(npm pack --silent "@fontsource/$family")" --wildcards '*-normal.woff2'
        find package/files -regextype posix-extended \
            -regex ".*/$family-(latin|chinese-[a-z]+)-($2)-normal\.woff2" \
            -exec cp {} "$assets/$1" \;
    done
}
copy_fontsource chinese-fonts '[3-9]00' noto-sans-sc
copy_fontsource chinese-fonts '[479]00' noto-serif-sc
copy_fontsource chinese-fonts '[47]00' chiron-goround-tc zcool-{kuaile,qingke-huangyou} \
    ma-shan-zheng zhi-mang-xing wdxl-lubrifont-sc
copy_fontsource held-out-chinese-fonts 400 zcool-xiaowei huninn lxgw-marker-gothic

# Jieba's frequencies are of simplified text, and Rime's of traditional text.
python3 - "$assets/chinese-words/words.txt" <<'PYTHON'
import re, sys
from collections import Counter
from pathlib import Path

frequencies = Counter()
for path, weight in (
    ("usr/lib/python3/dist-packages/jieba/dict.txt", 0.85),
    ("usr/share/rime-data/essay.txt", 0.15),
):
    entries = re.findall(r"^([\u4e00-\u9fff]{1,6})\s(\d+)", Path(path).read_text("utf-8"), re.M)
    total = sum(int(count) for _, count in entries)
    for word, count in entries:
        frequencies[word] += weight * int(count) / total
words = [word for word, _ in frequencies.most_common(150_000)]
Path(sys.argv[1]).write_text("\n".join(words) + "\n", "utf-8")
PYTHON
