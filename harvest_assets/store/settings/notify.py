"""Settings for notifications."""

from pydantic import Field

from harvest_assets.store.settings import Section


class NotifySettings(Section):
    table = "notify"
    urls: list[str] = Field([], description="Apprise addresses to notify, such as `ntfys://TOPIC` or `dbus://`.")
