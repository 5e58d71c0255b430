"""A channel that Apprise reaches: Slack, Teams, Mattermost, a ticket system and many more."""

import logging
from typing import Any

from alerter.channels.message import Message
from alerter.config.channels import ChannelSection
from alerter.core.errors import Failure
from alerter.core.notices.posts import Refused


def send(section: ChannelSection, message: Message) -> Refused | None:
    """Sends the message's text. Apprise does not say why it failed, so each failure is retried."""
    if check(section).notify(body=message.text, body_format="text"):
        return None
    return Refused("Apprise could not deliver it")


def check(section: ChannelSection) -> Any:
    """Returns Apprise, set up for this channel. Raises Failure."""
    try:
        import apprise
    except ImportError:
        raise Failure("Apprise is not installed: pip install 'alerter[apprise]'") from None
    logging.getLogger("apprise").disabled = True  # Its messages can show the URL.
    found = apprise.Apprise()
    if not found.add(section.url()):
        raise Failure("Apprise does not accept its URL")
    for each in found:
        each.socket_connect_timeout = each.socket_read_timeout = section.timeout
    return found
