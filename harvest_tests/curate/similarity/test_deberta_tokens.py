from functools import cache

from hypothesis import example, given, settings
from hypothesis import strategies as st

from harvest_assets.curate.similarity.deberta_tokens import MAX_TOKENS, token_ids
from harvest_assets.models.hub import NLI, load_tokenizer

WORDS = [
    "Always",
    "pnpm",
    "don't",
    "`git rebase -i`",
    "[MASK]",
    "[SEP]",
    "ﬁle",
    "Größe",
    "提交",
    "🙂🙂",
    " ",
    "\n",
    "v1.2",
]
TEXTS = st.lists(st.sampled_from(WORDS) | st.text(max_size=6), max_size=12).map("".join)


@cache
def whole_tokenizer():
    return load_tokenizer(NLI, MAX_TOKENS)


@settings(max_examples=60)
@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=3))
@example([("Never commit to main. " * 200, "Use the internationalization helpers.")])
def test_the_ids_are_those_of_the_whole_tokenizer(pairs):
    assert token_ids(pairs) == [whole_tokenizer().encode(*pair).ids for pair in pairs]
