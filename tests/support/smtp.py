"""A real SMTP server that keeps what it accepts."""

from dataclasses import dataclass
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller

from tests.support.servers import free_port


@dataclass
class Received:
    to: list
    raw: bytes

    def __getitem__(self, header):
        return self.message[header]

    @property
    def message(self):
        return message_from_bytes(self.raw, policy=policy.default)

    def body(self, kind="plain"):
        return self.message.get_body((kind,)).get_content().replace("\r\n", "\n")

    @property
    def words(self):
        """The plain part without its line breaks."""
        return " ".join(self.body().split())


class Relay:
    def __init__(self, **options):
        self.port, self.options, self._controller = free_port(), options, None
        self.mails = []
        self.answers = {}  # to RCPT, by address
        self.asked = []  # every RCPT
        self.data_answer = ""  # if set, every mail is refused with it after its content
        self.greetings = []  # the name in EHLO, for each mail

    def start(self):
        self._controller = Controller(
            self, "127.0.0.1", self.port, ready_timeout=30, **self.options
        )
        self._controller.start()
        return self

    def stop(self, *_):
        if self._controller:
            self._controller.stop()
            self._controller = None

    __enter__, __exit__ = start, stop

    async def handle_RCPT(self, server, session, envelope, address, options):
        self.asked.append(address)
        if address not in self.answers:
            envelope.rcpt_tos.append(address)
        return self.answers.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        if self.data_answer:
            return self.data_answer
        self.greetings.append(session.host_name)
        self.mails.append(Received(envelope.rcpt_tos, envelope.content))
        return "250 OK"

    @property
    def recipients(self):
        return [address for mail in self.mails for address in mail.to]

    def section(self, **settings):
        """For `mail:`."""
        return {
            "host": "127.0.0.1",
            "port": self.port,
            "from": "Research Computing <hpc@example.edu>",
            "domain": "example.edu",
            "per_second": 1000,
            **settings,
        }
