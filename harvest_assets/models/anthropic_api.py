"""The `anthropic` extractor. The SDK takes seconds to import, so only `send` loads it."""

from collections.abc import Sequence

from harvest_assets.models.choice import api_key
from harvest_assets.models.protocol import Billing, Reply, Request, Window
from harvest_assets.store.home import Home
from harvest_assets.store.settings.sections import ModelSettings


class AnthropicExtractor:
    name = "anthropic"
    billing: Billing = "usd"
    default_model = "claude-haiku-5-5"

    def lacks(self, home: Home) -> str | None:
        key = api_key(home)
        if key and key.isascii() and key.isprintable():
            return None
        if file := ModelSettings.load(home).api_key_file:
            return f"{file} cannot be read, or holds something other than a key. Mend it, or unset models.api_key_file"
        return "there is no usable API key. Set ANTHROPIC_API_KEY, or: harvest config set models.api_key_file FILE"

    def gauge(self, home: Home) -> Sequence[Window]:
        return ()

    def send(self, home: Home, request: Request) -> Reply:
        from harvest_assets.models.messages import connect, message_params, reply_of

        with connect(home) as client:
            return reply_of(client.messages.create(**message_params(request)))
