from datetime import UTC, datetime

from harvest_assets.digest.library import list_days
from harvest_tests.support.sessions import Session, days_ago

DEFINITION = "The frost gate is a check that blocks a release when the sensor readings are older than six hours."


def test_a_day_without_sessions_lists_its_briefs(box):
    box.harvest("config", "set", "digest.time_zone", "UTC")
    box.ingest(Session("explained", start=days_ago(5)).says("What is the frost gate?").replies(DEFINITION))
    box.harvest("research", "add", "frost gate")
    box.harvest("research", "run")
    today = datetime.now(UTC).date()
    digest = box.json("digest", "--date", today)
    assert digest["scanned"]["sessions"] == {} and DEFINITION in digest["extras"][0]["lines"][0]
    assert [(each.day, each.turns) for each in list_days(box.home)] == [(today, 0), (days_ago(5).date(), 2)]
