"""The life of a post to a channel: made, tried, tried again, and delivered or given up."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from alerter.core.memory.alerts import ChannelFailed
from alerter.core.memory.events import EventKind
from alerter.core.memory.mail import CancelledMail, DigestMail, Notice, NoticeMail
from alerter.core.memory.posts import Post
from alerter.core.memory.tables import Changes, Memory
from alerter.core.notices import outbox
from alerter.core.notices.plan import Plan, Situation
from alerter.core.policy import JOB, Policy
from alerter.core.units import DAY, span
from alerter.core.verdict import EXEMPT

GIVEN_UP_AFTER = 3 * DAY
_LONGEST_WAIT = DAY  # that a server's Retry-After is followed for


@dataclass(frozen=True)
class Refused:
    """Why a channel did not take a post."""

    why: str
    final: bool = False  # another try of this post would fail too
    retry_after: float | None = None  # the seconds for which the server wants nothing more


def about_jobs(
    kind: type[NoticeMail] | type[CancelledMail],
    channel: str,
    notices: Iterable[Notice],
    policy: Policy,
    changes: Changes,
    now: float,
) -> None:
    """Adds a post for each owner and rule. A job's own output gets a post for that job alone."""
    groups: dict[tuple[str, str], list[Notice]] = defaultdict(list)
    for notice in notices:
        groups[notice.job.key if channel == JOB else notice.job.user, notice.rule].append(notice)
    for same in groups.values():
        mail = kind(to=(), created=now, user=same[0].job.user, notices=same)
        changes.notify([channel], outbox.identified(mail, policy))


def update_waiting(situation: Situation, plan: Plan) -> None:
    """Drops the notices that no longer hold, and gives up the posts that cannot go any more."""
    policy, memory, now = situation.policy, situation.memory, situation.now
    for key, post in memory.posts.items():
        why = ""
        if post.channel != JOB and post.channel not in policy.channels:
            why = "the channel is no longer in the rules"
        elif post.channel == JOB and post.tries:
            why = post.problem or "alerter stopped while it wrote the line, which is tried once"
        elif now - post.about.created > GIVEN_UP_AFTER:
            why = f"given up after {span(GIVEN_UP_AFTER)}: {post.problem or 'it was held back'}"
        if why:
            _give_up(post, why, policy, memory, plan.changes, now)
        elif isinstance(post.about, NoticeMail) and not situation.view.listing_error:
            kept = [it for it in post.about.notices if _still_true(it, post, situation, plan)]
            if len(kept) < len(post.about.notices):
                shorter = replace(post, about=replace(post.about, notices=kept))
                plan.changes.posts[key] = shorter if kept else None


def _still_true(notice: Notice, post: Post, situation: Situation, plan: Plan) -> bool:
    """A job that works again, or is exempt, is left out.

    One that has ended is not, unless it is the channel.
    """
    job = situation.view.roster.get(notice.job.key)
    if job is None or not job.runs_at(situation.now):
        return post.channel != JOB
    judgement = plan.judgements.get(notice.rule)
    if judgement and judgement.verdict(situation.view.roster.slots[job.key]) is EXEMPT:
        return False
    track = plan.changes.tracks.get(notice.track, situation.memory.tracks.get(notice.track))
    return track is not None and track.closed is None


def due(memory: Memory, now: float) -> dict[str, list[Post]]:
    """The posts that may be tried now, by channel, with those that have failed least first."""

    def waits(post: Post) -> bool:
        # A wait longer than any that we set means that the clock has been put back.
        return 0 < post.next_try - now <= _LONGEST_WAIT

    def paused(post: Post) -> bool:
        tracks = [memory.open.get(notice.track) for notice in post.about.notices]
        accuses = isinstance(post.about, NoticeMail | DigestMail)
        return accuses and (tripped or any(it and it.paused for it in tracks))

    tripped = any(it.over is None and not it.only_these for it in memory.trips.values())
    held = {post.channel for post in memory.posts.values() if post.holds_channel and waits(post)}
    found: dict[str, list[Post]] = defaultdict(list)
    for post in sorted(memory.posts.values(), key=lambda it: (it.tries, it.about.created)):
        if post.channel not in held and not waits(post) and not paused(post):
            found[post.channel].append(post)
    return found


def attempt(post: Post, now: float) -> Post:
    """The post as it is stored just before a try."""
    next_try = now + outbox.back_off(post.tries)
    return replace(post, tries=post.tries + 1, next_try=next_try, holds_channel=False)


def settle(
    post: Post, refused: Refused | None, policy: Policy, memory: Memory, now: float
) -> Changes:
    """What a try changes. No ladder waits for a channel, so none moves."""
    changes = Changes()
    if refused is None:
        changes.posts[post.id] = None
        changes.record_all(post.about, EventKind.NOTIFIED, now, post.channel)
    elif refused.final:
        _give_up(post, refused.why, policy, memory, changes, now)
    else:
        asked = now + min(refused.retry_after or 0, _LONGEST_WAIT)
        changes.posts[post.id] = replace(
            post,
            next_try=max(post.next_try, asked),
            holds_channel=refused.retry_after is not None,
            problem=refused.why,
        )
    return changes


def _give_up(
    post: Post, why: str, policy: Policy, memory: Memory, changes: Changes, now: float
) -> None:
    """Records the loss. Admins hear of each channel at most once a day."""
    changes.posts[post.id] = None
    changes.record_all(post.about, EventKind.NOTIFY_FAILED, now, f"{post.channel}: {why}")
    last = changes.channel_told.get(post.channel) or memory.channel_told.get(post.channel)
    if last is None or abs(now - last) >= DAY:
        changes.channel_told[post.channel] = now
        alert = ChannelFailed(post.channel, why)
        outbox.tell_admins(alert, policy, changes, now, but_not=post.channel)


def problems(memory: Memory) -> dict[str, str]:
    """Why posts are waiting, by channel."""
    return {post.channel: post.problem for post in memory.posts.values() if post.problem}
