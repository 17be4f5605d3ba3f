"""What tokens cost."""

import math
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, NamedTuple

import msgspec

from codegenie import config
from codegenie.errors import BadInput
from codegenie.models.endpoints import Endpoint

_RATES = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok")
# Charges for what the gateway refuses to send.
_NEVER_DUE = ("searches", "audio", "video")


class TokenCounts(NamedTuple):
    """A number for each kind of token. No token is of two kinds."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0


class Price(msgspec.Struct, frozen=True):
    # Millionths of a dollar for a million tokens, for calls with more than so many tokens of input. In rising order.
    tiers: list[tuple[int, TokenCounts]]

    def cost(self, used: TokenCounts) -> int:
        """The cost of a call, in billionths of a dollar, rounded up."""
        rates = self._reached(sum(used) - used.output)[-1]
        return -(-sum(count * rate for count, rate in zip(used, rates, strict=True)) // 1000)

    def worst(self, most_input: int, most_output: int, long_cache: bool) -> int:
        """The most that a call of this size can cost, whatever part of its input is cached."""
        reached = self._reached(most_input)
        reading = max(max(r.input, r.cache_read, r.cache_write, r.cache_write_1h if long_cache else 0) for r in reached)
        return -(-(most_input * reading + most_output * max(rates.output for rates in reached)) // 1000)

    def _reached(self, count: int) -> list[TokenCounts]:
        return [rates for start, rates in self.tiers if start == 0 or count > start]


def find(endpoint: Endpoint, settings: config.ModelSettings) -> Price:
    if own := settings.prices.get(endpoint.model):
        write = own.input * 1.25 if own.cache_write is None else own.cache_write
        read = own.input if own.cache_read is None else own.cache_read
        return Price([(0, TokenCounts(*map(_micro, (own.input, own.output, read, write, max(write, own.input * 2)))))])
    if published := _published(endpoint):
        return published
    raise BadInput(
        f"the price of {endpoint.model} is not known; add it to {config.home() / 'config.toml'}, "
        "in US dollars for a million tokens (0 if it is free):\n"
        f'[models.prices."{endpoint.model}"]\ninput = PRICE\noutput = PRICE'
    )


def _micro(usd: float | Decimal) -> int:
    return math.ceil(round(Decimal(str(usd)) * 10**6, 3))


def _published(endpoint: Endpoint) -> Price | None:
    from genai_prices import data_snapshot, types

    providers = data_snapshot.get_snapshot().providers
    provider = next((known for known in providers if known.id == endpoint.provider), None)
    model = provider.find_model(endpoint.name.lower(), all_providers=providers) if provider else None
    # These search the web unasked, and charge for it.
    if model is None or "search" in endpoint.name.lower() or endpoint.name.endswith(":online"):
        return None
    lists = [model.get_prices(datetime.now(UTC))]
    if isinstance(model.prices, list) and any(
        isinstance(entry.constraint, types.TimeOfDateConstraint) for entry in model.prices
    ):
        lists = [entry.prices for entry in model.prices]  # a run can outlast the cheap hours
    tables = [{name: rate for name, rate in vars(prices).items() if rate is not None} for prices in lists]
    for table in tables:
        others = [name for name in table if name not in _RATES and not any(word in name for word in _NEVER_DUE)]
        if others or not {"input_mtok", "output_mtok"} <= table.keys():
            return None
    starts = {tier.start for table in tables for rate in table.values() for tier in getattr(rate, "tiers", ())}
    tiers = []
    for start in sorted({0, *starts}):
        by_kind = zip(*(_rates(table, start) for table in tables), strict=True)
        tiers.append((start, TokenCounts(*map(max, by_kind))))
    return Price(tiers)


def _rates(table: dict[str, Any], start: int) -> TokenCounts:
    def rate(name: str, otherwise: int = 0) -> int:
        value = table.get(name)
        if value is None:
            return otherwise
        reached = [tier.price for tier in getattr(value, "tiers", ()) if tier.start <= start]
        return _micro(reached[-1] if reached else getattr(value, "base", value))

    plain = rate("input_mtok")
    write = rate("cache_write_mtok", plain)
    return TokenCounts(
        plain, rate("output_mtok"), rate("cache_read_mtok", plain), write, rate("cache_write_1h_mtok", write)
    )
