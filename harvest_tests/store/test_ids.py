from hypothesis import given
from hypothesis import strategies as st

from harvest_assets.store.ids import SeenIds


@given(st.lists(st.text("ab", min_size=6, max_size=6)))
def test_seen_ids_agree_with_a_set(keys):
    seen = SeenIds()
    assert [key for key in keys if seen.add(key)] == list(dict.fromkeys(keys))
