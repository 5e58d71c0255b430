"""The `prices:` section."""

from alerter.config.fields import Section, Text
from alerter.core.prices import Prices


class PricesSection(Section):
    """What an hour costs."""

    currency: Text = ""
    """Printed beside each cost."""

    def prices(self) -> Prices:
        """The prices, in the form that reports and digests take."""
        return Prices(self.currency, None, {})
