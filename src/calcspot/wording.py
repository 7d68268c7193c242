"""Words that every layer needs."""


def counted(count: int, noun: str) -> str:
    """Such as "1 cluster" or "1,200 clusters"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
