"""The forms that a number has in Slurm's JSON."""

from msgspec import UNSET, Struct, UnsetType

NO_VALUE = 0xFFFFFFFE


class WrappedNumber(Struct, gc=False):
    """The object in which newer API versions give a number that may be unset or infinite."""

    number: float = 0
    set: bool = True
    infinite: bool = False


Amount = int | WrappedNumber | UnsetType | None


def amount(value: Amount) -> int | None:
    """Returns the number in any API version's form, or None if it is unset or infinite."""
    if isinstance(value, WrappedNumber):
        return int(value.number) if value.set and not value.infinite else None
    return None if value is UNSET or value in (NO_VALUE, NO_VALUE + 1) else value
