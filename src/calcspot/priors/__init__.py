"""Whether a cluster is new since the woman's last exam: register each view, then look at the same place."""

from calcspot.priors.comparing import compare_studies, reopen
from calcspot.priors.registration import Registration, register

__all__ = ["Registration", "compare_studies", "register", "reopen"]
