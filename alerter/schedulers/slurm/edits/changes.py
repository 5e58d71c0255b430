"""Collects changes to a job's options, and puts them into words."""

from alerter.schedulers.commands import Edit


class Changes:
    """The record does not show all that a script says, so the words claim only what it shows."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}  # by option
        self._replaced: dict[str, str] = {}  # by option: what the script has in its place
        self._dropped: list[str] = []
        self._named: set[str] = set()  # the dropped options that `_replaced` already names
        self._certain: set[str] = set()

    def __contains__(self, option: str) -> bool:
        return option in self._values or option in self._dropped

    def set(self, option: str, value: object) -> None:
        """Gives an option this value, whether or not the script has the option."""
        self._values[option] = str(value)

    def replace(self, old: list[str], option: str, value: object) -> None:
        """Puts an option in place of the one of the `old` flags that the script has."""
        self.set(option, value)
        self._replaced[option] = old[0] + "".join(f" (or {flag})" for flag in old[1:])
        names = [flag.partition("=")[0] for flag in old]
        self.drop(*names)
        self._named.update(names)

    def drop(self, *options: str, certain: bool = False) -> None:
        """Removes options that the script may have, or for `certain` has."""
        self._dropped += options
        self._certain.update(options if certain else ())

    def edit(self, component: bool) -> Edit:
        """Options that are added at a script's end reach only the last `component` of a job."""
        flags = {option: f"{option}={value}" for option, value in self._values.items()}
        dropped = [it for it in dict.fromkeys(self._dropped) if it not in flags]
        clauses = [f"replace {old} by {flags[option]}" for option, old in self._replaced.items()]
        if plain := [flag for option, flag in flags.items() if option not in self._replaced]:
            clauses.append(f"set {' '.join(plain)}")
        if certain := [it for it in dropped if it in self._certain]:
            clauses.append(f"remove {' and '.join(certain)}")
        if possible := [it for it in dropped if it not in self._certain | self._named]:
            clauses.append(f"remove any {' or '.join(possible)}")
        words = ", and ".join(filter(None, (", ".join(clauses[:-1]), clauses[-1])))
        return Edit(
            words=f"{words}, in this component of the job" if component else words,
            remove=(*flags, *dropped),
            add=tuple(flags.values()),
            adding_is_enough=not dropped and not component,
        )
