"""The `prices:` section."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, field_validator, model_validator

from alerter.config.fields import Section, Text, reads
from alerter.core.prices import DEFAULT, Prices


def _price(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?|\.[0-9]+", text):
        raise ValueError(f'"{text}" is not a price: write one like 2.50, without a currency')
    return float(text)


def _by_model(prices: Any) -> Any:
    return prices if isinstance(prices, dict) else {DEFAULT: prices}


Price = Annotated[float, reads(_price, "number")]


class PricesSection(Section):
    """What an hour costs."""

    currency: Text = ""
    """Printed beside each cost."""
    cpu_hour: Price | None = None
    """The price of one CPU, as the scheduler counts them, for an hour."""
    gpu_hour: Annotated[dict[str, Price], BeforeValidator(_by_model)] = {}
    """The price of one GPU for an hour, by the scheduler's name for its model or by a pattern.
    `default` is for every other model. A single number is for all models."""

    @field_validator("gpu_hour")
    @classmethod
    def _in_lower_case(cls, prices: dict[str, float]) -> dict[str, float]:
        return {model.lower(): price for model, price in prices.items()}

    @model_validator(mode="after")
    def _has_a_price(self) -> Self:
        if self.cpu_hour is None and not self.gpu_hour:
            raise ValueError('there is no price here: set "cpu_hour", "gpu_hour" or both')
        return self

    def prices(self) -> Prices:
        """The prices, in the form that reports and digests take."""
        return Prices(self.currency, self.cpu_hour, self.gpu_hour)
