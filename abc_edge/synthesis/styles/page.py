"""Dense pages of running text."""

from random import Random

from abc_edge.synthesis.camera import sample_log_uniform
from abc_edge.synthesis.documents import Document
from abc_edge.synthesis.fonts import convert_to_uppercase
from abc_edge.synthesis.patches import Patch
from abc_edge.synthesis.resources import StyleResources


def render_patch(resources: StyleResources, random: Random) -> Patch:
    fonts = random.choices(
        (resources.print_fonts, resources.monospaced_fonts, resources.fonts), (6, 2, 2)
    )[0]
    column_count = random.randint(24, 56)
    document = Document(
        resources, random.choice(fonts), 12 * column_count, random.uniform(0.85, 1.05), random
    )
    language = resources.phrases.sample_language(random)
    change_case = convert_to_uppercase if random.random() < 0.1 else str
    if random.random() < 0.4:
        title = " ".join(resources.phrases.sample_phrase(random))
        alignment = random.choice((0, 0.5))
        document.add_row([(title, alignment, alignment)], random.uniform(1, 1.5))
    for _ in range(round(sample_log_uniform(random, 4, 22))):
        is_paragraph_end = random.random() < 0.15
        length = random.randint(4, column_count) if is_paragraph_end else column_count
        words = resources.phrases.sample_prose(random, length // 6 + 1, language)
        while len(words) > 1 and len(" ".join(words)) > length:
            words.pop()
        document.add_row([(change_case(" ".join(words)), 0, 0)])
        document.y += is_paragraph_end * 12
    return document.render_patch()
