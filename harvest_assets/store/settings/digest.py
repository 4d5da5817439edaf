"""Settings for the daily digest."""

from datetime import tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil.tz import tzlocal

from harvest_assets.store.settings import Section
from harvest_assets.store.settings.values import setting


def _existing_zone(name: str) -> str:
    try:
        return name and ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise ValueError(f"{name} is not a time zone, such as Europe/Berlin or UTC") from error


class DigestSettings(Section):
    table = "digest"
    time_zone: str = setting(
        "", "Where your days begin, such as `Europe/Berlin`. Empty is this machine's.", _existing_zone
    )
    hour: int = setting(7, "From this hour on, runs write the digest of the day before.", ge=0, le=23)

    @property
    def zone(self) -> tzinfo:
        return ZoneInfo(self.time_zone) if self.time_zone else tzlocal()
