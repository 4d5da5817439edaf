"""What tokens cost. A model without a known price is never taken to be free."""

from dataclasses import dataclass

from harvest_assets.models.protocol import Request, Usage
from harvest_assets.store.home import Home
from harvest_assets.store.settings.sections import ModelSettings

_BATCH_SHARE = 0.5
_SEARCH_USD = 0.01
_CACHE_WRITE_SHARE = 2  # The dearest kind, for a price that the user gave.
_FRAMING_TOKENS = 1000  # The service adds instructions of its own for structured output and tools.


class UnknownPrice(LookupError):
    def __init__(self, model: str) -> None:
        super().__init__(
            f"the price of {model} is unknown. Give it in dollars per million tokens, in and out: "
            f"harvest config set models.prices '{{\"{model}\" = [1, 5]}}'"
        )


@dataclass(frozen=True)
class Price:
    model: str
    given: tuple[float, float] | None
    batched: bool = False

    @classmethod
    def of(cls, home: Home, model: str, batched: bool = False) -> "Price":
        return cls(model, ModelSettings.load(home).prices.get(model), batched)

    def usd(self, usage: Usage) -> float:
        """Raises `UnknownPrice`."""
        tokens = self._at_given(usage, *self.given) if self.given else self._at_listed(usage)
        return tokens * (_BATCH_SHARE if self.batched else 1) + usage.web_searches * _SEARCH_USD

    @staticmethod
    def _at_given(usage: Usage, input_price: float, output_price: float) -> float:
        charged_input = usage.input_tokens + usage.cache_write_tokens * (_CACHE_WRITE_SHARE - 1)
        return (charged_input * input_price + usage.output_tokens * output_price) / 1e6

    def _at_listed(self, usage: Usage) -> float:
        import genai_prices  # Its table takes a while to load, and `status` needs no price.

        tokens = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
        )
        try:
            return float(genai_prices.calc_price(tokens, self.model, provider_id="anthropic").total_price)
        except LookupError as error:
            raise UnknownPrice(self.model) from error


def most_tokens(text: str) -> int:
    """No token is shorter than a byte, so this holds in every language."""
    return len(text.encode()) + _FRAMING_TOKENS


def worst_case(request: Request) -> Usage:
    return Usage(most_tokens(request.text), request.max_tokens)


def dollars(usd: float) -> str:
    return f"${usd:,.2f}" if usd >= 0.095 or usd == round(usd, 2) else f"${usd:.4f}"
