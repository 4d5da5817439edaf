"""Settings for the daily digest."""

from datetime import tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil.tz import tzlocal
from pydantic import Field, field_validator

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
    def zone(self) -> tzinfo:
        return ZoneInfo(self.time_zone) if self.time_zone else tzlocal()
