"""One spelling for each remote and each Windows folder."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvest_assets.store.file_paths import folded
from harvest_assets.store.git_identity import remote_key

names = st.from_regex(r"[a-z][a-z0-9_-]{1,8}", fullmatch=True)
FORMS = (
    "https://{0}.example/{1}/{2}",
    "https://ada:s3cret@{0}.example/{1}/{2}.git/",
    "ssh://git@{0}.example:2222/{1}/{2}.git",
    "git@{0}.example:{1}/{2}.git",
    "{0}.example:/{1}/{2}",
)


@given(names, names, names, st.sampled_from(FORMS), st.sampled_from((str.lower, str.upper)))
def test_protocol_login_and_case_do_not_change_a_remote(host, owner, name, form, case):
    assert remote_key(case(form.format(host, owner, name))) == f"{host}.example/{owner}/{name}"


@given(st.text())
def test_any_recorded_address_gives_a_key_or_none(address):
    assert remote_key(address) != ""


@pytest.mark.parametrize(
    ("address", "key"),
    [
        ("/srv/Shop/.git", "/srv/Shop"),
        ("file:///srv/shop", "/srv/shop"),
        ("../shop", "/srv/shop"),
        ("C:\\Shop", "c:/shop"),
    ],
)
def test_a_remote_on_disk_is_its_folder(address, key):
    assert remote_key(address, "/srv/copy") == key


def test_only_windows_paths_lose_their_case():
    assert folded("C:/Code/Shop") == folded("/mnt/c/code/SHOP") == "c:/code/shop"
    assert folded("/srv/Shop") == "/srv/Shop"
