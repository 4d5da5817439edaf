"""Settings for the daily digest."""

from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, field_validator
from tzlocal import get_localzone

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.settings import Section


class DigestSettings(Section):
    table = "digest"
    time_zone: str = Field("", description="Where your days begin, such as `Europe/Berlin`. Empty is this machine's.")
    hour: int = Field(7, ge=0, le=23, description="From this hour on, runs write the digest of the day before.")

    @field_validator("time_zone")
    @classmethod
    def _exists(cls, name: str) -> str:
        try:
            return name and ZoneInfo(name).key
        except (ZoneInfoNotFoundError, ValueError, OSError) as error:
            raise ValueError(f"{name} is not a time zone, such as Europe/Berlin or UTC") from error

    @property
    def zone(self) -> ZoneInfo:
        if self.time_zone:
            return ZoneInfo(self.time_zone)
        try:
            return get_localzone()
        except ZoneInfoNotFoundError as error:
            raise HarvestError(
                "This machine's time zone has no name that Harvest knows. Run: harvest config set digest.time_zone ZONE"
            ) from error
