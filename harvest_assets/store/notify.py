"""Sends a notification to the addresses that the user has set, through Apprise."""

from harvest_assets.store.home import Home
from harvest_assets.store.settings.sections import NotifySettings


def notify(home: Home, title: str, body: str) -> list[str]:
    """Sends plain text, and returns what went wrong. No address is quoted there: most hold a token."""
    urls = NotifySettings.load(home).urls
    if not urls:
        return []
    from apprise import Apprise, NotifyFormat  # Slow to import, and most stores notify nobody.

    problems = []
    for number, url in enumerate(urls, 1):
        service = Apprise()
        if not service.add(url):
            problems.append(f"Address {number} of notify.urls is not one that Apprise knows.")
        elif not service.notify(body, title, body_format=NotifyFormat.TEXT):
            problems.append(f"Address {number} of notify.urls did not take the notification.")
    return problems
