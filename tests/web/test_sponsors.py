"""Behind a login, a sponsor sees their accounts' jobs and totals, and nothing of the others."""

import pytest

from tests.support.pages import LOGIN


@pytest.fixture
def groups(story, pages):
    """Jobs 1 to 3 run, and 4 to 6 have ended. Of each three, only the first is in chem."""
    (story.site.folder / "sponsors.txt").write_text(
        "Chem: Curie@example.edu\nphysics: noether@example.org\n"
    )
    (story.site.folder / "users.txt").write_text("emmy: noether@example.org\n")
    story.mail_settings(sponsors="sponsors.txt", map="users.txt")
    pages.configure(**LOGIN)
    for end in None, story.now + 1800:
        story.start(gpu="0%", user="ada", account="chem", name="titrate", end=end)
        story.start(gpu="0%", user="ada", account="physics", name="collide", end=end)
        story.start(gpu="0%", user="boris", account="physics", partition="beam", end=end)
    pages.run("40m")
    return pages


def test_a_sponsor_sees_the_accounts_jobs_and_no_others(groups):
    assert groups.listed("", "curie") == ["1"]
    assert groups.listed("", "emmy") == ["2", "3"]
    assert groups.listed("", "noether") == []
    assert groups.listed("?account=physics", "curie") == []
    assert "the sponsor of chem" in groups.words("/", "curie")
    assert [job["id"] for job in groups.get("/api/jobs", "curie").json()["jobs"]] == ["1"]
    for job in "123456":
        for path in f"/jobs/{job}", f"/api/jobs/{job}/metrics":
            assert groups.get(path, "curie").status_code == (200 if job in "14" else 404)
    for path in "/nodes", "/health":
        assert groups.get(path, "curie").status_code == 403


def test_no_page_names_anything_of_another_account(groups):
    paths = "/", "/?user=b", "/?node=n", "/jobs/1", "/jobs/4", "/api/jobs"
    paths += tuple(f"/reports?by={group}" for group in ("user", "account", "partition"))
    seen = "".join(groups.html(path, "curie") for path in paths)
    assert "titrate" in seen
    assert [it for it in ("physics", "boris", "collide", "beam", "n2-0") if it in seen] == []


def test_a_sponsor_sees_the_accounts_totals(groups):
    assert "Of 1 ended job. With 1 running job" in groups.words("/reports", "curie")
    page = groups.words("/reports", "emmy")
    assert "Of 2 ended jobs. With 2 running jobs" in page
    assert "boris" in page
    assert "Of 1 ended job." in groups.words("/reports?account=physics,CHEM", "curie")
    for query in "account=physics", "account=*", "user=boris", "partition=beam":
        assert "No job of your accounts" in groups.words(f"/reports?{query}", "curie")
    assert "No job of yours" in groups.words("/reports?whose=own", "curie")
    assert "Your use and waste" in groups.words("/reports?whose=accounts&account=chem", "boris")


def test_an_edited_or_missing_map_counts_from_the_next_cycle(story, groups):
    assert groups.listed("", "curie") == ["1"]
    (story.site.folder / "sponsors.txt").write_text("physics: curie@example.edu\n")
    groups.run("5m")
    assert groups.listed("", "curie") == ["2", "3"]
    (story.site.folder / "sponsors.txt").unlink()
    groups.run("5m")
    assert groups.listed("", "curie") == []
    assert groups.listed("", "ada") == ["1", "2"]


def test_a_digests_totals_of_other_jobs_are_shown_only_to_admins(story, pages):
    (story.site.folder / "sponsors.txt").write_text("chem: curie@example.edu\n")
    story.mail_settings(sponsors="sponsors.txt")
    pages.configure(**LOGIN)
    digest = {"at": "mon 03:00", "when": "gpu_hours >= 1"}
    digests = {"users": digest, "groups": digest | {"by": "account"}}
    story.site.configure(every="30m", digests=digests)
    for gpus, user, account in (1, "ada", "chem"), (7, "ada", "physics"), (4, "bob", "chem"):
        story.start(gpu=["0%"] * gpus, user=user, account=account, end=story.now + 3600)
    pages.run("4h")
    totals = ["gpu_hours >= 1: is 8", "gpu_hours >= 1: is 5"]
    for viewer, expected in ("root", totals), ("curie", []), ("ada", []):
        page = pages.words("/jobs/1", viewer)
        assert page.count("Named in the digest") == 2
        assert [it for it in totals if it in page] == expected
