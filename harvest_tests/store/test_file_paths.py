import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harvest_assets.store.file_paths import FileIndex, absolute, is_within, mentioned_paths, normalize


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/a//b/./c/../d/", "/a/b/d"),
        ("/../a", "/a"),
        ("./a/../../b", "../b"),
        ("d:\\shop\\..\\..\\a\\", "D:/a"),
        ("d:", "D:/"),
        (r"\\?\d:\shop", "D:/shop"),
        (r"\\?\UNC\server\share\..\a", "//server/share/a"),
        ("file:///a/my%20file.py", "/a/my file.py"),
        ("file://localhost/a", "/a"),
        ("file:///d%3A/shop", "D:/shop"),
        ("/a/100%25", "/a/100%25"),
    ],
)
def test_normalize(path, expected):
    assert normalize(path) == expected


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(st.lists(st.sampled_from(["/", "\\", ".", "..", "a", "É", "d:", "file://", "%20", "?", "~"])).map("".join))
def test_a_normalized_path_stays_as_it_is(path):
    once = normalize(path)
    assert normalize(once) == once
    assert is_within(once, once)


@pytest.mark.parametrize(
    ("path", "folder", "expected"),
    [
        ("/a/shop/x", "/a/shop", True),
        ("/a/shop-private", "/a/shop", False),
        ("/a/Shop/x", "/a/shop", False),
        ("/a", "/", True),
        ("D:/SHOP/x", "D:/shop", True),
        ("D:/shop", "D:/", True),
        ("/mnt/d/shop/x", "D:/shop", True),
        ("/c/shop/x", "D:/shop", False),
    ],
)
def test_is_within(path, folder, expected):
    assert is_within(path, folder) is expected


@pytest.mark.parametrize(
    "spelling",
    [
        r"src\a.py",
        "./web/../src/a.py",
        r"d:\users\ada\SHOP\src\a.py",
        "/d/Users/ada/shop/src/a.py",
        "/mnt/d/Users/ada/shop/src/a.py",
        r"\Users\ada\shop\src\a.py",
        "file:///d:/Users/ada/shop/src/a.py",
        "~/shop/src/a.py",
    ],
)
def test_windows_spellings_name_one_file(spelling):
    assert absolute(spelling, "d:\\Users\\ada\\shop") == "D:/Users/ada/shop/src/a.py"


@pytest.mark.parametrize(
    ("path", "cwd", "expected"),
    [
        ("~/notes.md", "/Users/ada/shop", "/Users/ada/notes.md"),
        ("~/notes.md", "/on/another/machine", None),
        ("/d/shop/a.py", "/home/ada", "/d/shop/a.py"),
        (r"D:\shop\a.py", "/mnt/d/shop", "/mnt/d/shop/a.py"),
        ("a.py", None, None),
        ("", "/a", None),
        ("a\0b", "/a", None),
        ("a/" * 3000, "/a", None),
    ],
)
def test_absolute(path, cwd, expected):
    assert absolute(path, cwd) == expected


def test_symlinks_are_followed_even_to_a_deleted_file(tmp_path):
    source = tmp_path.resolve() / "shop/src"
    source.mkdir(parents=True)
    (source / "a.py").touch()
    (tmp_path / "link").symlink_to(source)
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    assert absolute("link/a.py", str(tmp_path)) == f"{source}/a.py"
    assert absolute("gone/b.py", f"{tmp_path}/link") == f"{source}/gone/b.py"
    assert absolute("link/../src/a.py", str(tmp_path)) == f"{source}/a.py"
    assert absolute("loop/a.py", str(tmp_path)) == f"{tmp_path.resolve()}/loop/a.py"


def test_mentions_in_a_prompt():
    prompt = (
        'Fix `src/a.py:12:3` (and b.ts), e.g. like @docs/guide, @"my notes.md" or [this](lib/c.go#L4). '
        r"See D:\shop\d.cs, app/[id]/page.tsx, app/(shop)/x.tsx, .env and Makefile. Then b.ts again. "
        "Not and/or, v1.2.3, 3.5, @ada, /compact, ada@example.com or https://example.com/e.html?file=f.py"
    )
    assert mentioned_paths(prompt) == [
        *("src/a.py", "b.ts", "docs/guide", "my notes.md", "lib/c.go", r"D:\shop\d.cs"),
        *("app/[id]/page.tsx", "app/(shop)/x.tsx", ".env", "Makefile"),
    ]


def test_a_mention_resolves_only_when_it_can_mean_one_file():
    index = FileIndex(["/shop/api/util.py", "/shop/web/util.py", "/shop/main.py", "/shop/main.py", "D:/app/Main.cs"])
    assert index.resolve("main.py") == index.resolve("/shop/main.py") == "/shop/main.py"
    assert index.resolve(r".\api\util.py") == "/shop/api/util.py"
    assert index.resolve("MAIN.CS") == "D:/app/Main.cs"
    for mention in ("util.py", "pi/util.py", "MAIN.py", "/api/util.py", "other.py", ""):
        assert index.resolve(mention) is None
