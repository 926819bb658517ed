"""Taking a shortcut only where a user's subclass has not changed the long way."""


def stands_in(thing: object, shortcut: str, member: str) -> bool:
    """Whether the thing's class has `shortcut`, and no subclass has overridden `member` since."""
    for owner in type(thing).__mro__:
        if shortcut in vars(owner) or member in vars(owner):
            return shortcut in vars(owner) and member not in getattr(thing, "__dict__", ())
    return False
