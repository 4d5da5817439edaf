"""The real server, in headless Chromium and over plain HTTP. The tests share a store, and each has its own lessons."""

import json
import re
import shutil
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit

import httpx2
import pytest
from playwright.sync_api import Error as BrowserError
from playwright.sync_api import expect, sync_playwright

from harvest_assets.admin.demo import backdate_deliveries
from harvest_assets.store.ledger import open_ledger
from harvest_tests.support.repository import commit
from harvest_tests.support.sessions import PROJECT, Session, days_ago

MARKUP = "<img src=x onerror=\"document.title='owned'\"> ![x](http://127.0.0.1:9/x.png)"
PNPM, NPM = "Always use pnpm in this repo, never npm.", "Always use npm in this repo, never pnpm."
TABS, SPACES = "Indent with tabs, not spaces.", "Indent with spaces, not tabs."
DOCS = "We keep the API docs next to the handlers, never in a wiki."
SQUASH = "We always squash branches before merging in this repo."
MARKED = f"We never put {MARKUP} in our templates."
CENTS = "Always store prices as integer cents, never as floats."  # Missing from the repository's CLAUDE.md.
UV = "Always use `uv sync` instead of `pip install`."  # Exported, and said again since.
INSTRUCTIONS = "# Notes\n\n- Regenerate the client with `scripts/make-client.sh`.\n- Be brief.\n"
HEARSAY = [
    "Somebody in the canteen mentioned frost gates over a rather long lunch.",
    "A visitor once wondered aloud whether the frost gate deserves a nicer name.",
]
ANSWER = "The **quince** cache was stale.\n\n| a |\n|:-:|\n| [b](javascript:alert(1)) |\n\n```\n" + "log\n" * 30 + "```"
QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def serving(box, port=0):
    with box.spawn("web", "--port", port, stderr=None) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def repo(shared_box):
    folder = shared_box.root.resolve() / "grove"
    (folder / "scripts").mkdir(parents=True)
    (folder / "CLAUDE.md").write_text(INSTRUCTIONS)
    (folder / "scripts/make-client.sh").write_text("true\n")
    commit(folder, days_ago(9))
    (folder / "scripts/make-client.sh").unlink()
    commit(folder, days_ago(8))
    return folder


@pytest.fixture(scope="module")
def link(shared_box, repo):
    box = shared_box
    box.harvest("add", "--file", "-", "--project", PROJECT, input=f"{PNPM}\n{TABS}\n{SPACES}")
    box.harvest("add", UV, "--project", repo)
    # Nobody attended these, so nothing in them promotes itself.
    unattended = [
        Session(text, entrypoint="sdk-cli").replies("Done.").says(text) for text in (DOCS, SQUASH, MARKED, NPM)
    ]
    again = [
        Session(f"again {n}", str(repo), days_ago(1, 12 + n)).says("Hi.").runs("pip install x").says(UV).says(CENTS)
        for n in range(3)
    ]
    failing = [Session(f"failing {n}").says("Build.").runs("make", f"Error: {MARKUP}", exit_code=2) for n in range(3)]
    old = [Session(text, start=days_ago(900)).says("Is the frost gate up?").replies(text) for text in HEARSAY]
    long = Session("long").says("<bash-input>git status</bash-input>").says("Why is it slow?")
    for number in range(110):
        long.runs(f"echo {number}")
    box.ingest(*unattended, *again, *failing, *old, long.replies(ANSWER))
    box.harvest("undo", lesson(box, CENTS)["learning_id"])  # It promoted itself.
    with serving(box) as link:
        yield link


@pytest.fixture(scope="module")
def browser(link):  # After mining, which must be over before Playwright starts its event loop.
    installed = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    with sync_playwright() as playwright:
        try:
            yield playwright.chromium.launch(executable_path=installed, args=QUIET_BROWSER)
        except BrowserError:
            if installed:
                raise
            pytest.skip("Needs Chromium on PATH, or: playwright install chromium")


@pytest.fixture
def page(link, browser):
    with browser.new_context(viewport={"width": 375, "height": 700}, base_url=link) as context:
        context.set_default_timeout(90_000)
        context.request.get(link, max_redirects=0)  # For its cookie.
        yield context.new_page()


def lesson(box, text):
    with open_ledger(box.home) as ledger:
        return ledger.execute("SELECT * FROM learnings WHERE text = ? AND status != 'merged'", (text,)).fetchone()


def statuses(box, *texts):
    return [lesson(box, text)["status"] for text in texts]


def open_lesson(box, page, text):
    page.goto(f"/lessons/{lesson(box, text)['learning_id']}")
    return page


def card_of(page, text):
    return page.locator("[data-card]", has=page.locator("h3", has_text=text.replace("`", "")))


def select(page, text):
    card_of(page, text).locator("h3").first.scroll_into_view_if_needed()
    card_of(page, text).focus()


def press(page, key, notice):
    with page.expect_navigation():
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_contain_text(notice)


def click(place, name, notice=None):
    page = getattr(place, "page", place)
    with page.expect_navigation():
        place.get_by_role("button", name=name, exact=True).or_(place.get_by_role("link", name=name, exact=True)).click()
    if notice:
        expect(page.get_by_role("status")).to_contain_text(notice)


def test_every_page_fits_a_phone_asks_no_other_host_and_shows_markup_as_text(shared_box, page, link):
    [marked] = shared_box.sql("select learning_id, session_id from candidates where text like 'We never%onerror%'")
    with_markup = [
        f"/?project={PROJECT}",
        f"/?all=1&project={PROJECT}",
        "/lessons?q=onerror",
        "/search?q=onerror",
        "/sessions",
        f"/lessons/{marked['learning_id']}",
        f"/lessons/{marked['learning_id']}/join",
        f"/lessons/{marked['learning_id']}/guard",
        f"/session?id={marked['session_id']}",
        f"/digests/{days_ago(1).astimezone():%F}",
    ]
    hosts, errors = set(), []
    page.on("request", lambda request: hosts.add(urlsplit(request.url).netloc))
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", errors.append)
    for path in (*with_markup, "/", "/impact", "/digests", "/research/suggestions", "/findings", "/spend"):
        assert page.goto(path).status == 200, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, path
        assert page.locator("img").count() == 0 and "owned" not in page.title().replace("'owned'", ""), path
        assert "<img src=x" in page.inner_text("main") or path not in with_markup, path
    assert hosts == {urlsplit(link).netloc} and errors == []


def test_a_lesson_is_drawn_down_to_the_turn_that_said_it(page):
    page.goto("/lessons?kind=rule&status=pending&q=wiki")
    page.locator(".rows a").click()
    expect(page.locator(".evidence a").last).to_contain_text("script")
    page.locator(".graph a", has_text="human turn").click()
    expect(page.locator(".turn.marked")).to_contain_text(DOCS)


def test_a_hit_opens_at_its_turn_in_a_rendered_and_folded_session(page, repo):
    page.goto("/search?" + urlencode({"q": "quince zeppelin", "project": repo}))
    expect(page.locator(".empty")).to_contain_text("No session")
    page.get_by_label("Project").select_option(PROJECT)
    click(page, "Search")
    expect(page.locator(".hits mark")).to_have_text("quince")
    page.locator(".hits a").click()
    turn = page.locator(".turn.marked")
    expect(turn.locator("strong")).to_be_in_viewport()
    assert turn.locator("table").count() == 1 and turn.locator(".prose a").count() == 0
    expect(turn.locator(".log pre")).to_be_hidden()
    page.get_by_role("link", name="Previous").first.click()
    expect(page.locator(".turn.person").first).to_contain_text(re.compile("You ran.*git status", re.DOTALL))
    expect(page.locator(".step").first).to_be_hidden()


def test_the_digest_takes_a_period_and_a_project_and_links_its_lessons(page, repo):
    page.goto("/digests?" + urlencode({"since": f"{days_ago(3):%F}", "project": repo}))
    assert "Scanned 3 sessions" in page.inner_text(".digest")
    page.locator(".digest li", has_text=CENTS).get_by_role("link").first.click()
    expect(page.locator("h1")).to_have_text(CENTS)


def test_undo_takes_back_its_own_decision_and_a_stale_tab_changes_nothing(shared_box, page):
    box = shared_box
    first, second, stale = (
        open_lesson(box, tab, DOCS) for tab in (page, page.context.new_page(), page.context.new_page())
    )
    press(first, "p", "Promoted")
    stale.keyboard.press("e")
    stale.get_by_label("New wording").fill("Docs go anywhere.")
    press(stale, "Enter", "changed since you saw it")
    expect(stale.get_by_label("New wording")).to_have_value("Docs go anywhere.")
    stale.get_by_role("button", name="Discard the change").click()

    second.reload()
    press(second, "r", "Retired")
    first.reload()
    expect(first.get_by_role("button", name="Undo")).to_be_in_viewport()
    press(first, "u", "A later decision")
    assert statuses(box, DOCS) == ["rejected"]
    press(second, "u", "Undone. It is promoted")
    click(second, "Take back", "Undone. It is pending")


def test_a_double_click_decides_once_and_its_undo_works(shared_box, page):
    open_lesson(shared_box, page, SQUASH)
    fields = page.evaluate("Object.fromEntries(new FormData(document.querySelector('form.actions')))")
    origin = {"origin": page.url.partition("/lessons")[0]}
    page.request.post(f"{page.url}/promote", form=fields, headers=origin, max_redirects=0)  # The dropped first half.
    click(page, "Promote", "Promoted")
    press(page, "u", "Undone")
    assert statuses(shared_box, SQUASH) == ["pending"]
    page.go_back()
    press(page, "u", "undone already")


def test_the_selection_follows_its_lesson_and_promote_takes_the_typed_words(shared_box, page):
    page.goto(f"/review?project={PROJECT}")
    texts = [text for text in page.locator("[data-card] h3").all_inner_texts() if text in (DOCS, SQUASH)]
    select(page, texts[1])
    shared_box.harvest("reject", lesson(shared_box, texts[0])["learning_id"])
    page.reload()
    expect(page.locator(".current h3")).to_have_text(texts[1])
    shared_box.harvest("undo")

    select(page, texts[1])
    page.keyboard.press("e")
    page.locator(".current textarea").fill("x" * 2001)
    press(page, "Enter", "2,000 characters")
    expect(page.locator(".current textarea")).to_have_value("x" * 2001)
    page.locator(".current textarea").fill("Say it in my words.")
    click(page.locator(".current"), "Promote", "Reworded and promoted")
    assert statuses(shared_box, "Say it in my words.") == ["promoted"]
    press(page, "u", "Undone")
    assert statuses(shared_box, *texts) == ["pending", "pending"]
    expect(page.locator(".current textarea")).to_have_value(texts[1])


def test_typed_text_outlives_the_server(shared_box, page):
    path = f"/lessons/{lesson(shared_box, SQUASH)['learning_id']}"
    with serving(shared_box) as link:
        page.request.get(link, max_redirects=0)
        page.goto(link.partition("/?")[0] + path)
        page.keyboard.press("e")
        page.get_by_label("New wording").fill("Squash, always.")
    with serving(shared_box, urlsplit(link).port) as link:
        click(page, "Promote")
        assert "kept in this browser" in page.inner_text("body") and statuses(shared_box, SQUASH) == ["pending"]
        page.request.get(link, max_redirects=0)
        page.goto(link.partition("/?")[0] + path)
        expect(page.get_by_label("New wording")).to_have_value("Squash, always.")


def test_a_choice_names_what_it_retires_and_both_hold_keeps_both(shared_box, page):
    page.set_viewport_size({"width": 1200, "height": 800})
    page.goto(f"/review?project={PROJECT}")
    select(page, NPM)
    left, right = (side.bounding_box() for side in page.locator(".current section").all())
    assert left["y"] == right["y"] and PNPM in page.inner_text(".current")
    press(page, "p", f"Superseded: “{PNPM}”")
    assert statuses(shared_box, NPM, PNPM) == ["promoted", "superseded"]
    press(page, "u", "Undone")
    press(page, "b", "Both hold")
    assert statuses(shared_box, NPM, PNPM) == ["promoted", "promoted"]
    press(page, "u", "Undone")

    # As if the card had been drawn before the conflict was found.
    page.locator(".current form").first.evaluate(
        "f => { f.over.value = ''; f.seen.value = f.seen.value.split(' ')[0] }"
    )
    press(page, "p", f"This would retire “{PNPM}”")
    assert statuses(shared_box, NPM, PNPM) == ["pending", "promoted"]
    assert PNPM in shared_box.harvest("promote", lesson(shared_box, NPM)["learning_id"], "--json").stderr
    shared_box.harvest("undo")


def test_two_promoted_lessons_that_conflict_reach_review_once_and_only_one_is_recalled(shared_box, page):
    def recalled(session):
        hook = shared_box.harvest("hook", "session-start", input=json.dumps({"session_id": session, "cwd": PROJECT}))
        return [text for text in (TABS, SPACES) if text in hook.stdout]

    with open_ledger(shared_box.home) as ledger:  # As when the conflict is found after both were promoted.
        key = lesson(shared_box, SPACES)["learning_id"]
        ledger.execute("UPDATE learnings SET status = 'promoted' WHERE learning_id = ?", (key,))
    shared_box.harvest("edit", key, SPACES)
    assert recalled("one") == [TABS]
    assert set(shared_box.column("select text from review_queue where position < 3")) == {TABS, SPACES}
    page.goto("/review")
    assert card_of(page, TABS).count() == 1 and SPACES in page.inner_text(".current")
    press(page, "b", "Both hold")
    assert card_of(page, TABS).count() == 0 and recalled("two") == [TABS, SPACES]


def test_the_audit_writes_only_the_diff_that_was_shown(shared_box, page, repo):
    file = repo / "CLAUDE.md"
    page.goto("/")  # The project that was last worked in.
    expect(card_of(page, CENTS)).to_contain_text("This came up in 3 sessions")
    click(card_of(page, CENTS), "Promote", "Promoted for grove")
    click(page, "See the diff to write")
    with page.expect_navigation():
        page.get_by_label("uv sync").click()
    assert "uv sync" not in page.inner_text(".diff")
    assert f"+- {CENTS}" in page.locator(".added").all_inner_texts() and file.read_text() == INSTRUCTIONS
    file.write_text(edited := f"{INSTRUCTIONS}- Be kind.\n")
    click(page, "Write this", "nothing was written")
    assert file.read_text() == edited
    click(page, "Write this", "Wrote CLAUDE.md")
    assert file.read_text().startswith(edited) and CENTS in file.read_text()
    expect(card_of(page, CENTS)).to_contain_text("CLAUDE.md, line 9")
    press(page, "u", "Undone")
    assert file.read_text() == edited

    click(card_of(page, "make-client.sh"), "Dismiss", "Dismissed")
    assert card_of(page, "make-client.sh").count() == 0
    press(page, "u", "Undone")
    select(page, "make-client.sh")
    page.keyboard.press("e")
    page.locator(".current textarea").fill("The client is written by hand.")
    click(page.locator(".current .edit"), "See the diff")
    click(page, "Write this", "Wrote CLAUDE.md")
    assert file.read_text().splitlines()[2:4] == ["- The client is written by hand.", "- Be brief."]


def test_two_lessons_are_joined_and_parted_again(shared_box, page):
    click(open_lesson(shared_box, page, DOCS), "Join")
    click(page.locator(".rows li", has_text=SQUASH), "Join", "Joined")
    assert [lesson(shared_box, text) for text in (DOCS, SQUASH)].count(None) == 1
    press(page, "u", "Undone")
    assert statuses(shared_box, DOCS, SQUASH) == ["pending", "pending"]


def test_impact_is_the_terminals_and_an_ignored_lesson_is_dealt_with_there(shared_box, page, repo):
    def exported():
        return "".join(path.read_text() for path in (repo / ".claude").rglob("*.md"))

    box, hook = shared_box, json.dumps({"session_id": "another", "cwd": PROJECT})
    box.harvest("export", "rules", "--project", repo)
    backdate_deliveries(box.home, days_ago(5))
    box.harvest("hook", "session-start", input=hook)
    page.goto("/impact")
    shown = [" ".join(text.split()) for text in page.locator(".verdict").all_inner_texts()]
    assert PNPM in page.inner_text("main") and len(shown) == sum(bool(i["delivered_at"]) for i in box.json("impact"))
    assert shown[0].removeprefix("ignored ") in box.harvest("impact").stdout and shown[0].startswith("ignored")

    click(card_of(page, UV), "Pin", "Pinned")
    click(card_of(page, UV), "Guard")
    assert page.locator(".added").count() and box.json("guard") == []
    click(page, "Guard it", "is now stopped")
    assert [guard["wrong"] for guard in box.json("guard")] == ["pip install"]
    press(page, "u", "Undone")
    assert box.json("guard") == []

    page.goto("/impact")
    click(card_of(page, UV), "Retire", "Retired")
    assert "uv sync" not in exported()
    press(page, "u", "Undone")
    open_lesson(box, page, UV).keyboard.press("e")
    page.get_by_label("New wording").fill("Install with `uv sync` only.")
    press(page, "Enter", "Reworded")
    assert "Install with `uv sync` only." in exported()


def test_a_stale_pin_a_stale_guard_undo_and_a_rejection_lose_nothing(shared_box, page):
    box, text = shared_box, "Run `just lint` instead of `make lint`."
    key = box.json("add", text, "--project", PROJECT)[0]["learning_id"]
    open_lesson(box, page, text)
    box.harvest("pin", key)
    press(page, "i", "pinned already")

    page.goto(f"/lessons/{key}/guard")
    click(page, "Guard it", "is now stopped")
    box.harvest("guard", key, "--wrong", "make check", "--right", "just lint", "--yes")
    press(page, "u", "nothing was undone")
    assert [guard["wrong"] for guard in box.json("guard")] == ["make check"]
    box.harvest("guard", key, "--off")

    open_lesson(box, page, text).keyboard.press("e")
    page.get_by_label("New wording").fill("Lint with just.")
    click(page, "Retire", "Retired")
    press(page, "u", "Undone")
    expect(page.get_by_label("New wording")).to_have_value("Lint with just.")


def test_spend_is_the_terminals(shared_box, page):
    page.goto("/spend")
    assert page.locator(".summary p").all_inner_texts() == shared_box.harvest("spend").stdout.splitlines()


def test_research_is_queued_run_and_opened_and_a_key_spares_a_brief_out_of_view(shared_box, page):
    def verdicts():
        stored = shared_box.sql("select text, status from briefs join brief_statements using (brief_id)")
        return {row["text"]: row["status"] for row in stored}

    page.set_viewport_size({"width": 375, "height": 420})
    page.goto("/research")
    page.get_by_label("A term or a question").fill("frost gate")
    click(page, "Queue it", "Queued")
    click(page, "Run now", "2 new briefs")
    page.goto("/research")
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    expect(page.locator(".current h3")).not_to_be_in_viewport()
    page.keyboard.press("d")
    expect(page.locator(".current h3")).to_be_in_viewport()
    assert verdicts() == dict.fromkeys(HEARSAY, "quarantined")

    [shown] = (text for text in HEARSAY if text in page.inner_text(".current"))
    press(page, "d", "Discarded")
    assert verdicts()[shown] == "discarded"
    press(page, "u", "is quarantined")
    press(page, "a", "Ingested")
    assert verdicts() == dict.fromkeys(HEARSAY, "quarantined") | {shown: "ingested"}
    click(page, "Open it")
    click(page.locator(".current"), "source")
    expect(page.locator(".turn.marked")).to_contain_text(shown)


def test_another_site_or_user_can_neither_read_nor_post(shared_box, link):
    own, key = link.partition("/?")[0], lesson(shared_box, SQUASH)["learning_id"]
    with httpx2.Client(base_url=own, trust_env=False, timeout=90) as client:
        assert [client.get(path).status_code for path in ("/", "/?token=guess", "/static/keys.js")] == [403] * 3
        token = re.search(r'name="token" value="(.+?)"', client.get(link, follow_redirects=True).text)[1]
        assert client.get("/", headers={"host": f"rebound.example:{urlsplit(own).port}"}).status_code == 403
        for path in ("/lessons/nonesuch", "/digests/soon", "/session?id=x", "/research/x", "/diff?project=/"):
            assert client.get(path).status_code == 404, path

        def post(origin, token, action="reject"):
            headers = {"origin": origin} if origin else {}
            return client.post(f"/lessons/{key}/{action}", data={"token": token}, headers=headers).status_code

        refused = [post("http://127.0.0.1:9", token), post("null", token), post(None, token), post(own, "é")]
        assert refused == [403] * 4 and post(own, token * 5000) == 413
        assert statuses(shared_box, SQUASH) == ["pending"]
        assert post(own, token) == 303 and statuses(shared_box, SQUASH) == ["rejected"]
        assert post(own, token, "undo") == 303 and statuses(shared_box, SQUASH) == ["pending"]
