import shutil

import pytest

from harvest_tests.support.small_history import history, lineage, reject_the_unwanted


@pytest.fixture
def decided(box):
    """A store with a decision in it, whose transcripts the agent has since deleted. Gives its lineage."""
    box.ingest(*history())
    reject_the_unwanted(box)
    shutil.rmtree(box.user_home / ".claude")
    return lineage(box)
