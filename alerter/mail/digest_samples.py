"""Made-up digests, on which a site's templates are tried."""

from msgspec.structs import replace

from alerter.core.ended_job import EndedJob
from alerter.core.memory.letters import Letter, SimilarJobs
from alerter.core.memory.mail import DigestMail, Letters
from alerter.core.policy import ADMINS, OWNER
from alerter.core.totals import ResourceHours
from alerter.core.units import HOUR


def digest_samples() -> list[DigestMail]:
    """Mails that reach the branches of the built-in templates."""
    ended = EndedJob(
        "7", 0, HOUR, "user", "a", "p", HOUR, 8, 8, gpus=2, gpu_measured=HOUR, name="n"
    )
    hours = ResourceHours(4, 2, 0, 2)
    worst = [SimilarJobs(ended, 2, hours, 1), SimilarJobs(ended, 1, hours)]
    letter = Letter("d", "user", (), "", 0, HOUR, 2, "gpu", 3, hours, worst, "reason", "advice")
    letters = Letters([letter, replace(letter, times=1, advice="")])
    return [DigestMail(letters, to=(to,), created=0, user="user") for to in (OWNER, ADMINS)]
