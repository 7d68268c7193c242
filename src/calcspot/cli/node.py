def node() -> None:
    raise NotImplementedError
