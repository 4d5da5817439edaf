"""Settings for the sensor, and for how much of its history Dagster keeps."""

from harvest_assets.store.settings import Section
from harvest_assets.store.settings.values import setting


class DaemonSettings(Section):
    table = "daemon"
    still_seconds: float = setting(2, "How long a file must be unchanged before it is read.", ge=0, le=3600)
    patience_seconds: float = setting(
        30, "A file that keeps growing is read after this long all the same.", ge=0, le=86_400
    )
    rest_seconds: float = setting(
        15, "The least time between the end of one run and the sensor's next.", ge=0, le=86_400
    )
    keep_runs: int = setting(200, "How many runs the Dagster UI remembers.", ge=1, le=10_000)
