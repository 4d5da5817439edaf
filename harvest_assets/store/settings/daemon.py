"""Settings for the sensor, and for how much of its history Dagster keeps."""

from pydantic import Field

from harvest_assets.store.settings import Section


class DaemonSettings(Section):
    table = "daemon"
    still_seconds: float = Field(2, ge=0, le=3600, description="How long a file must be unchanged before it is read.")
    patience_seconds: float = Field(
        30, ge=0, le=86_400, description="A file that keeps growing is read after this long all the same."
    )
    rest_seconds: float = Field(
        15, ge=0, le=86_400, description="The least time between the end of one run and the sensor's next."
    )
    keep_runs: int = Field(200, ge=1, le=10_000, description="How many runs the Dagster UI remembers.")
