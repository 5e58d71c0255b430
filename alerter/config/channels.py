"""The `channels:` section."""

from pathlib import Path
from typing import Self

from pydantic import model_validator

from alerter.config.fields import File, Flag, Misplaced, Period, Section, Text, secret

# Each is in `KINDS` in channels/registry.py, and has its keys below.
CHANNEL_KINDS = ("webhook", "apprise")
_URL_KEYS = [f"{kind}{where}" for kind in CHANNEL_KINDS for where in ("", "_file", "_env")]


class ChannelSection(Section):
    """One channel, under its name. It has one URL. Secrets are read each time they are used."""

    webhook: Text = ""
    """A URL that gets a POST of JSON. If it holds a secret, use one of the next two keys."""
    webhook_file: File | None = None
    """A file that holds that URL."""
    webhook_env: Text = ""
    """An environment variable that holds that URL."""
    apprise_file: File | None = None
    """A file that holds an Apprise URL, for Slack, Teams, Mattermost and others."""
    apprise_env: Text = ""
    """An environment variable that holds an Apprise URL."""
    token_file: File | None = None
    """For a webhook: a file that holds its bearer token."""
    token_env: Text = ""
    """For a webhook: an environment variable that holds its bearer token."""
    ca_file: File | None = None
    """For a webhook: the authority to verify its certificate against."""
    timeout: Period = 10
    """The time limit of one post."""
    admins: Flag = False
    """The channel also gets the admins' alerts and summaries."""

    @model_validator(mode="after")
    def _check_one_url(self) -> Self:
        given = self._url_keys()
        if not given:
            raise ValueError('a channel needs a URL: set "webhook", or "apprise_file"')
        if given[1:]:
            raise Misplaced(f'a channel has one URL, and "{given[0]}" already gives it', given[1])
        if self.webhook and not self.webhook.lower().startswith(("http://", "https://")):
            raise Misplaced("a webhook's URL begins with https:// or http://", "webhook")
        for key in "token_file", "token_env", "ca_file":
            if getattr(self, key) and self.kind != "webhook":
                raise Misplaced(f'"{key}" is only for a webhook', key)
        return self

    def _url_keys(self) -> list[str]:
        return [key for key in _URL_KEYS if getattr(self, key, None)]

    @property
    def kind(self) -> str:
        """Which of `CHANNEL_KINDS` it is."""
        return self._url_keys()[0].partition("_")[0]

    def url(self) -> str:
        """Reads the URL, which no message may show. Raises Failure."""
        file: Path | None = getattr(self, f"{self.kind}_file")
        return getattr(self, self.kind, "") or secret(file, getattr(self, f"{self.kind}_env"))

    def token(self) -> str:
        """Reads the token. It is empty if none is set."""
        return secret(self.token_file, self.token_env)
