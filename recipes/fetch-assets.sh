#!/usr/bin/env bash
# Downloads the fonts and word lists that the recipes render text from.
# Usage: recipes/fetch-assets.sh OUTPUT_DIRECTORY
# Requires npm, python3, and apt-get with updated package lists.
#
#   fonts/, words/     ASCII training fonts and English word lists
#   held-out-fonts/    fonts that no recipe trains on, for benchmarks
#   european-fonts/    the training fonts with all their Unicode subsets, and more print fonts
#   european-words/    the English word lists, and one for each other Latin-script language
#   foreign-words/     word lists in other scripts, for the unknown-character class
#   foreign-fonts/     fonts for those scripts
#   segment-fonts/     DSEG, to validate on segment displays that the synthesizer did not draw
set -euo pipefail
recipes=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:?usage: fetch-assets.sh OUTPUT_DIRECTORY}"/{,held-out-,european-,foreign-,segment-}fonts
mkdir -p "$1"/{,european-,foreign-}words
assets=$(cd "$1" && pwd)
temporary_directory=$(mktemp -d)
trap 'rm -rf "$temporary_directory"' EXIT

# Usage: extract_packages DIRECTORY PACKAGE...
extract_packages() {
    mkdir "$temporary_directory/$1" && cd "$temporary_directory/$1"
    apt-get download "${@:2}"
    for package in *.deb; do dpkg-deb -x "$package" .; done
}

# Copies the text fonts below the working directory. Usage: copy_fonts DESTINATION
copy_fonts() {
    find . -type f \( -name '*.ttf' -o -name '*.otf' \) \
        ! -iname '*symbol*' ! -name 'D050*' ! -iname '*arrow[0-9s]*' ! -iname '*icon*' \
        ! -iname '*signback*' ! -name 'ocrb[a-z]*' ! -name 'OCRB[A-Z]*' -exec cp {} "$1" \;
}

# Writes at most 30,000 evenly spaced words of each word list or Hunspell dictionary, as UTF-8.
# Usage: convert_word_lists DESTINATION FILE...
convert_word_lists() {
    python3 - "$@" <<'PYTHON'
import re, sys, unicodedata
from pathlib import Path

for path in map(Path, sys.argv[2:]):
    data = path.read_bytes()
    if path.suffix == ".dic":
        encoding = re.search(rb"SET\s+(\S+)", path.with_suffix(".aff").read_bytes())[1].decode()
        text = data.decode(encoding.replace("microsoft-", ""), "replace")
    else:
        try:
            text = data.decode()
        except UnicodeDecodeError:
            text = data.decode("latin-1")
    entries = re.findall(r"^[^/\s]{1,14}(?=[/\s])", unicodedata.normalize("NFC", text), re.M)
    words = [entry for entry in entries if entry.isalpha()]
    words = words[:: len(words) // 30000 + 1]
    Path(sys.argv[1], path.stem + ".txt").write_text("\n".join(words) + "\n", "utf-8")
PYTHON
}

extract_packages base scowl fonts-{urw-base35,liberation2,freefont-ttf,ocr-b,roadgeek}
copy_fonts "$assets/fonts"
copy_fonts "$assets/european-fonts"
# SCOWL's lists range from common to rare words. Sampling lists uniformly favors common words.
for list in english-words.{10,20,35,50} english-upper.50; do
    LC_ALL=C grep -aE '^[A-Za-z]+$' "usr/share/dict/scowl/$list" > "$assets/words/$list.txt"
done

extract_packages print fonts-{opendin,ocr-a,routed-gothic,hack,3270,dejavu-core,dejavu-extra}
rm -f usr/share/fonts/*/*/{DejaVuMath*,OCRA[A-Z]*}
copy_fonts "$assets/european-fonts"

extract_packages segments fonts-dseg
find . -type f \( -name 'DSEG7*.ttf' -o -name 'DSEG14*.ttf' \) -exec cp {} "$assets/segment-fonts" \;

extract_packages scripts fonts-{wqy-microhei,nanum,dejavu-core}
find . -type f \( -name 'wqy-microhei.ttc' -o -name 'NanumGothic*.ttf' -o -name 'NanumMyeongjo.ttf' \
    -o -name 'DejaVuSans.ttf' -o -name 'DejaVuSans-Bold.ttf' \) -exec cp {} "$assets/foreign-fonts" \;

extract_packages european w{french,ngerman,spanish,italian,portuguese,polish,swedish,danish,dutch} \
    w{catalan,faroese,irish} hunspell-{cs,hr,hu,is,lt,lv,no,ro,sk,sl,tr} myspell-{et,sq}
convert_word_lists "$assets/european-words" $(find usr/share/dict -type f ! -name 'README*') \
    $(find usr/share/hunspell -type f -name '*.dic' ! -name 'nn_*')

cp "$assets"/words/*.txt "$assets/european-words"

extract_packages foreign hunspell-{ru,uk,el,bg,ar,he,ko}
convert_word_lists "$assets/foreign-words" $(find usr/share/hunspell -type f -name '*.dic')

face='((300|400|700|900)-normal|(400|700)-italic)\.woff2'
for set in held-out-fonts fonts; do
    mkdir "$temporary_directory/$set" && cd "$temporary_directory/$set"
    xargs printf '@fontsource/%s\n' < "$recipes/$set.txt" | xargs npm pack --silent > /dev/null
    for package in *.tgz; do
        tar -xzf "$package" --wildcards 'package/files/*-[0-9]*.woff2'
    done
    find package/files -regextype posix-extended -regex ".*-latin-$face" -exec cp {} "$assets/$set" \;
done
# Fontsource splits a face into one file for each Unicode subset. load_fonts joins them again.
find package/files -regextype posix-extended -regex ".*-(latin|latin-ext|cyrillic|greek)-$face" \
    -exec cp {} "$assets/european-fonts" \;
