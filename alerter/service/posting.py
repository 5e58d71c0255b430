"""Sends the posts that are due. Each channel has a thread, so a dead one holds up no other."""

import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from alerter.channels.message import message, text_of
from alerter.channels.registry import KINDS
from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.core.memory.posts import Post
from alerter.core.memory.tables import Changes, Memory
from alerter.core.notices import posts
from alerter.core.notices.posts import Refused
from alerter.core.policy import JOB
from alerter.core.text import plain
from alerter.schedulers.source import JobSource
from alerter.service.bugs import unforeseen

_LEAST_TIME = 10  # seconds that a cycle has for its posts


class Posting:
    """Stores each try before it is made, and its outcome afterwards, all in the calling thread."""

    def __init__(
        self,
        config: Config,
        memory: Memory,
        source: JobSource,
        clock: Callable[[], float],
        commit: Callable[[Changes], None],
    ) -> None:
        self.config, self.memory, self.source = config, memory, source
        self.clock, self._commit = clock, commit

    def send_due(self, hurry: Callable[[], bool]) -> None:
        """Tries each channel's posts until one must wait, for at most a third of a cycle."""
        due = {name: iter(each) for name, each in posts.due(self.memory, self.clock()).items()}
        end = time.monotonic() + max(self.config.every / 3, _LEAST_TIME)
        tries: dict[Future[Refused | None], Post] = {}
        with ThreadPoolExecutor(max(len(due), 1)) as threads:

            def try_next(channel: str) -> None:
                if time.monotonic() < end and not hurry() and (post := next(due[channel], None)):
                    post = posts.attempt(post, self.clock())
                    self._commit(Changes(posts={post.id: post}))
                    tries[threads.submit(self._send, post)] = post

            for channel in due:
                try_next(channel)
            while tries:
                for done in wait(tries, return_when=FIRST_COMPLETED).done:
                    post, refused = tries.pop(done), done.result()
                    policy, now = self.config.policy, self.clock()
                    self._commit(posts.settle(post, refused, policy, self.memory, now))
                    if refused is None or refused.final:
                        try_next(post.channel)

    def failures(self) -> dict[str, str]:
        """The channels whose posts wait after a failed try, with the cause."""
        return {
            f"channel {name}": f"posts to channel {name} are waiting: {why}"
            for name, why in posts.problems(self.memory).items()
        }

    def _send(self, post: Post) -> Refused | None:
        try:
            if post.channel == JOB:
                self.source.notify(post.about.notices[0].job, text_of(post, self.config))
                return None
            section = self.config.channels[post.channel]
            return KINDS[section.kind].send(section, message(post.id, post.about, self.config))
        except Failure as failure:
            # A job's output has no id by which a second line could be told from the first.
            return Refused(plain(str(failure)), final=post.channel == JOB)
        except Exception as error:  # one post must not hold up the others
            return Refused(unforeseen(error))
