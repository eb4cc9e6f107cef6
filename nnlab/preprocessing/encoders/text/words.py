"""Text is cut into words here. An export's snippet holds the source of these very functions."""

import itertools
import re
import unicodedata


def words_of(text: str) -> list[str]:
    """A Chinese or Japanese character counts as a word, and so does a punctuation mark or an emoji."""
    ideographs = "\u3040-\u30ff\u3400-\u9fff"
    # Python's \w leaves out accents and the vowel signs of Hebrew, Arabic, and the scripts of India and Southeast Asia.
    marks = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0970-\u0eff\u1000-\u109f\u1780-\u17d3"
    plain = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    letters = rf"(?:[^\W{ideographs}]+|[{marks}])+"
    return re.findall(rf"{letters}(?:'{letters})?|\S", plain)


def character_ngrams(word: str) -> set[str]:
    """The brackets mark a word's ends. A Korean syllable holds several letters, so its n-grams are shorter."""
    sizes = (1, 2, 3) if "\uac00" <= word[0] <= "\ud7a3" else (2, 3, 4)
    marked = f"<{word}>"
    return {marked[start : start + size] for size in sizes for start in range(len(marked) - size + 1)}


def ngrams_of(text: str) -> tuple[set[str], set[str]]:
    """Returns the words with their neighbouring pairs, and the character n-grams of the words."""
    words = words_of(text)
    return {*words, *map(" ".join, itertools.pairwise(words))}, set().union(*map(character_ngrams, words))


SNIPPET_IMPORTS = ["import itertools", "import re", "import unicodedata"]
