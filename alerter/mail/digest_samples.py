"""Made-up digests, on which a site's templates are tried."""

from msgspec.structs import replace

from alerter.core.ended_job import EndedJob
from alerter.core.memory.diagnosis import Cause
from alerter.core.memory.letters import (
    AccountPeriod,
    Costs,
    Letter,
    Member,
    Overview,
    PricedHours,
    SimilarJobs,
)
from alerter.core.memory.mail import DigestMail, Letters
from alerter.core.policy import ADMINS, OWNER, SPONSOR
from alerter.core.totals import ResourceHours
from alerter.core.units import HOUR


def digest_samples() -> list[DigestMail]:
    """Mails that reach the branches of the built-in templates."""
    ended = EndedJob(
        "7", 0, HOUR, "user", "a", "p", HOUR, 8, 8, gpus=2, gpu_measured=HOUR, name="n"
    )
    hours = ResourceHours(4, 2, 0, 2)
    worst = [SimilarJobs(ended, 2, hours, 1, Cause.TOO_MANY_GPUS), SimilarJobs(ended, 1, hours)]
    letter = Letter("d", "user", (), "", 0, HOUR, 2, "gpu", 3, hours, worst, "reason", "advice")
    letter.costs = Costs("USD", {"gpu": PricedHours(2, 5)}, 1, 2, 2)
    letters = Letters([letter, replace(letter, times=1, advice="")])
    mails = [DigestMail(letters, to=(to,), created=0, user="user") for to in (OWNER, ADMINS)]
    totals = AccountPeriod(0, 3, {"cpu": hours, "gpu": hours}, letter.costs)
    overview = Overview(totals, totals, [Member("user", 3, hours)], known_from=0)
    full = replace(letter, user="", account="a", overview=overview)
    bare = replace(full, times=1, advice="", worst=[], overview=replace(overview, before=None))
    return [*mails, DigestMail(Letters([full, bare]), to=(SPONSOR,), created=0, account="a")]
