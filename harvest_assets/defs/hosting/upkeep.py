"""What the daemon needs done in Dagster's storage as it starts, restarts and stops."""

import sys
import time

from harvest_assets.defs.instance import open_instance, rebuild_if_damaged, rebuilding_history
from harvest_assets.defs.runs import end_orphans
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home


def keep_up(home: Home, task: str) -> None:
    with open_instance(home) as instance:
        end_orphans(home, instance, stopping=task == "stop")
        for state in instance.all_instigator_state():
            ids = (state.instigator_origin_id, state.selector_id)
            # Nothing ticks again before its last tick's time, which a wrong clock may have put far ahead.
            if is_ahead := instance.get_ticks(*ids, after=time.time(), limit=1):
                instance.purge_ticks(*ids, before=is_ahead[0].timestamp + 1)
            if (is_ahead and state.is_running) or (task == "start" and not state.is_running):
                instance.delete_instigator_state(*ids)  # With no state, it is on.


if __name__ == "__main__":
    try:
        rebuild_if_damaged(store := Home.from_env())
        rebuilding_history(store, lambda: keep_up(store, sys.argv[1]))
    except HarvestError as error:
        sys.exit(str(error))
