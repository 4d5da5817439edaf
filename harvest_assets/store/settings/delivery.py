"""Settings for what agents are given. Apart from the others, whose imports would slow every hook."""

from harvest_assets.store.settings import Section
from harvest_assets.store.settings.values import setting


class DeliverySettings(Section):
    table = "delivery"
    # Claude Code shows the model only a preview of a hook's answer that is over 10,000 characters.
    session_tokens: int = setting(1500, "How many tokens of lessons a session starts with.", ge=0, le=2300)
    mine_at_session_end: bool = setting(False, "Whether the end of a session starts a run. `connect --mine` sets it.")
    pause_for_lessons: bool = setting(
        False, "Whether an action is refused once, to have a held-back lesson read first."
    )
