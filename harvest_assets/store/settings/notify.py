"""Settings for notifications."""

from harvest_assets.store.settings import Section
from harvest_assets.store.settings.values import setting


class NotifySettings(Section):
    table = "notify"
    urls: list[str] = setting([], "Apprise addresses to notify, such as `ntfys://TOPIC` or `dbus://`.")
