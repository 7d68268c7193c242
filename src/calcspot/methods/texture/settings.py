"""What `train --set` can change."""

from collections.abc import Mapping
from typing import Literal, Self

from pydantic import BaseModel, Field, ValidationError

from calcspot.errors import InputError


class Settings(BaseModel, frozen=True, extra="forbid"):
    """`levels` are the co-occurrence matrices' grey levels; `positives` is the most that the 18 SVMs train on."""

    variant: Literal["refined", "published"] = "refined"
    levels: int = Field(32, ge=4, le=256)
    positives: int = Field(525, ge=10, le=3000)

    @classmethod
    def from_options(cls, options: Mapping[str, str]) -> Self:
        try:
            return cls.model_validate(options)
        except ValidationError as error:
            first = error.errors()[0]
            key = str(first["loc"][0])
            if key not in cls.model_fields:
                raise InputError(
                    f"the texture method has no setting '{key}'; it has {', '.join(cls.model_fields)}"
                ) from None
            raise InputError(f"--set {key}={options[key]} is wrong: {first['msg'].lower()}") from None

    @property
    def refined(self) -> bool:
        return self.variant == "refined"
