"""Values that cannot be changed by accident. A loaded model is shared by every call in a process."""

from typing import Any, NoReturn

import numpy as np


class ReadOnlyDict(dict[str, Any]):
    """A dictionary that refuses changes. Unlike `MappingProxyType` it pickles, and can be written as JSON."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("a loaded model cannot be changed; make a changed copy")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return read_only, (dict(self),)


def read_only(value: Any) -> Any:
    """The same value, with each dictionary, list and array in it replaced by one that cannot be changed."""
    if isinstance(value, dict):
        return ReadOnlyDict({key: read_only(item) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return tuple(map(read_only, value))
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value
