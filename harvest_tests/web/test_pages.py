"""The real server, in headless Chromium and over plain HTTP."""

import json
import re
import shutil
from urllib.parse import urlsplit

import httpx2
import pytest
from playwright.sync_api import Error as BrowserError
from playwright.sync_api import expect, sync_playwright

from harvest_assets.research.worker import work
from harvest_assets.store.publish import publish
from harvest_tests.support.sessions import PROJECT, Session, days_ago

MARKUP = "<img src=x onerror=\"document.title='owned'\"> ![x](http://127.0.0.1:9/x.png)"
PROMOTED = "Always use pnpm in this repo, never npm."
RIVAL = "Always use npm in this repo, never pnpm."
WAITING = [
    "We keep the API docs next to the handlers, never in a wiki.",
    f"We never put {MARKUP} in our templates.",
    "We always squash branches before merging in this repo.",
]
HEARSAY = [
    "Somebody in the canteen mentioned frost gates over a rather long lunch.",
    "A visitor once wondered aloud whether the frost gate deserves a nicer name.",
]
QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def link(shared_box):
    shared_box.harvest("add", PROMOTED, "--project", PROJECT)
    # Nobody attended these, so nothing in them promotes itself.
    sessions = [Session(text, entrypoint="sdk-cli").replies("Done.").says(text) for text in (*WAITING, RIVAL)]
    failing = [Session(f"failing {n}").says("Build.").runs("make", f"Error: {MARKUP}", exit_code=2) for n in range(3)]
    old = [Session(text, start=days_ago(900)).says("Is the frost gate up?").replies(text) for text in HEARSAY]
    shared_box.ingest(*sessions, *failing, *old, Session("taught").says("Hi.").replies("Hello.").says(PROMOTED))
    shared_box.harvest("research", "add", "frost gate")
    shared_box.harvest("research", "add", f"the {MARKUP[:10]}", "--priority", -1)
    work(shared_box.home, limit=1, paid=False, unattended=False)
    shared_box.harvest("hook", "session-start", input=json.dumps({"session_id": "new", "cwd": PROJECT}))
    publish(shared_box.home)
    with shared_box.spawn("web", "--port", "0") as server:
        yield server.stdout.readline().strip()
        server.terminate()


@pytest.fixture(scope="module")
def browser():
    installed = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    with sync_playwright() as playwright:
        try:
            yield playwright.chromium.launch(executable_path=installed, args=QUIET_BROWSER)
        except BrowserError:
            if installed:
                raise
            pytest.skip("Needs Chromium on PATH, or: playwright install chromium")


@pytest.fixture
def page(link, browser):  # In this order, so that mining is over before Playwright starts its event loop.
    with browser.new_context(viewport={"width": 375, "height": 700}, base_url=link) as context:
        page = context.new_page()
        page.goto(link)
        yield page


def status_of(box, text):
    return {row["text"]: row["status"] for row in box.sql("select text, status from learnings")}.get(text)


def move_to(page, text):
    for key in "k" * 4 + "j" * 4:
        if text in page.locator(".card.current h2").first.inner_text():
            return
        page.keyboard.press(key)
    raise AssertionError(f"No card says {text}")


def press(page, key, notice):
    with page.expect_navigation():
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_contain_text(notice)


def test_every_page_fits_a_phone_asks_no_other_host_and_shows_markup_as_text(shared_box, page, link):
    [marked] = shared_box.sql("select learning_id, session_id from candidates where text like '%onerror%'")
    with_markup = [
        "/",
        "/?all=1",
        "/lessons?q=onerror",
        "/research",
        "/sessions",
        f"/lessons/{marked['learning_id']}",
        f"/session?id={marked['session_id']}",
        f"/digests/{days_ago(1).astimezone():%F}",
    ]
    hosts, errors = set(), []
    page.on("request", lambda request: hosts.add(urlsplit(request.url).netloc))
    page.on("console", lambda message: errors.append(message.text))
    for path in (*with_markup, "/impact", "/digests", "/spend"):
        assert page.goto(path).status == 200, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, path
        assert page.locator("img").count() == 0 and "owned" not in page.title().replace("'owned'", ""), path
        assert ("<img src=x" in page.inner_text("main")) == (path in with_markup), path
    assert hosts == {urlsplit(link).netloc} and errors == []


def test_a_lesson_is_drawn_down_to_the_turn_that_said_it(page):
    page.goto("/lessons?kind=rule&status=pending&q=wiki")
    page.locator(".rows a").click()
    expect(page.locator(".evidence dt").last).to_have_text("Script")
    page.locator(".graph a", has_text="human turn").click()
    expect(page.locator(".turn.marked")).to_contain_text(WAITING[0])


def test_a_delivered_lesson_has_its_verdict_and_timeline(page):
    page.goto("/impact")
    expect(page.locator(".card .tag")).to_have_text("too early to tell")
    page.get_by_role("link", name=PROMOTED).click()
    expect(page.locator(".timeline")).to_contain_text("delivered")


def test_review_by_keyboard(shared_box, page):
    move_to(page, WAITING[0])
    press(page, "r", "Rejected")
    assert status_of(shared_box, WAITING[0]) == "rejected"
    press(page, "u", "Undone")

    move_to(page, WAITING[0])
    page.keyboard.press("e")
    page.locator(".card.current textarea").fill("Keep API docs beside the handlers.")
    press(page, "Enter", "Reworded")
    move_to(page, "beside the handlers")
    press(page, "p", "Promoted")
    assert status_of(shared_box, "Keep API docs beside the handlers.") == "promoted"


def test_a_conflict_shows_both_sides_and_the_choice_supersedes(shared_box, page):
    page.set_viewport_size({"width": 1100, "height": 800})
    move_to(page, RIVAL)
    left, right = (side.bounding_box() for side in page.locator(".card.current section").all())
    assert left["y"] == right["y"] and PROMOTED in page.inner_text(".card.current")
    press(page, "p", "Promoted")
    assert (status_of(shared_box, RIVAL), status_of(shared_box, PROMOTED)) == ("promoted", "superseded")


def test_a_quarantined_brief_is_approved_or_discarded(shared_box, page):
    page.goto("/research")
    verdicts = {}
    for key, notice, status in (("a", "Ingested", "ingested"), ("d", "Discarded", "discarded")):
        [shown] = (text for text in HEARSAY if text in page.inner_text(".card.current"))
        press(page, key, notice)
        verdicts[shown] = status
    stored = shared_box.sql("select text, status from briefs join brief_statements using (brief_id)")
    assert {row["text"]: row["status"] for row in stored} == verdicts and page.locator(".card").count() == 0


def test_another_site_or_user_can_neither_read_nor_post(shared_box, link):
    own = link.partition("/?")[0]
    [lesson] = shared_box.column("select learning_id from learnings where text like '%squash%'")
    with httpx2.Client(base_url=own, trust_env=False) as client:
        assert [client.get(path).status_code for path in ("/", "/?token=guess", "/static/keys.js")] == [403] * 3
        token = re.search(r'name="token" value="(.+?)"', client.get(link, follow_redirects=True).text)[1]
        assert client.get("/", headers={"host": f"rebound.example:{urlsplit(own).port}"}).status_code == 403
        assert client.get("/lessons/nonesuch").status_code == client.get("/digests/soon").status_code == 404

        def reject(origin, token):
            headers = {"origin": origin} if origin else {}
            return client.post(f"/lessons/{lesson}/reject", data={"token": token}, headers=headers).status_code

        refused = [reject("http://127.0.0.1:9", token), reject("null", token), reject(None, token), reject(own, "é")]
        assert refused == [403] * 4 and reject(own, token * 5000) == 413
        assert status_of(shared_box, WAITING[2]) == "pending"
        assert reject(own, token) == 303 and status_of(shared_box, WAITING[2]) == "rejected"
