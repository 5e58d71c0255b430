"""Names every kind of channel."""

from typing import Protocol

from alerter.channels import apprise, webhook
from alerter.channels.message import Message
from alerter.config.channels import ChannelSection
from alerter.core.notices.posts import Refused


class Kind(Protocol):
    """The functions that the module of a kind has."""

    def send(self, section: ChannelSection, message: Message) -> Refused | None:
        """Returns None once the message is delivered. After a Failure, it is tried again."""

    def check(self, section: ChannelSection) -> object:
        """Raises Failure if the channel's settings cannot work. It sends nothing."""


KINDS: dict[str, Kind] = {"webhook": webhook, "apprise": apprise}
