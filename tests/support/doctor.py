"""What `alerter doctor` says, line by line."""


def complaints(site, *options, level="FAIL"):
    """Each as its topic, its text and its fix, on one line."""
    result = site.run("doctor", *options)
    lines = [" ".join(line.split()) for line in result.out.replace("\n ", " ").splitlines()]
    assert result.status == any(line.startswith("FAIL") for line in lines), result
    assert all(" Fix: " in line for line in lines if line.startswith(("FAIL", "warn")))
    return [line.removeprefix(f"{level} ") for line in lines if line.startswith(level)]
