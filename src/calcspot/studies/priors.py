"""Which of a woman's exams is the prior of another. Only headers are looked at."""

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import TypeVar

from calcspot.mammogram import Header

Exam = TypeVar("Exam")


def last_prior(
    header: Header, exams: Iterable[Exam], header_of: Callable[[Exam], Header] = attrgetter("header")
) -> Exam | None:
    """The same woman's last exam before the one with this header. Of two on one day, the first given counts.

    Args:
        header: That of any image of the present exam.
        exams: Studies, or anything else that has a header. Leave out those with no mammogram to compare.
        header_of: Gives an exam's header.
    """
    earlier = (exam for exam in exams if is_prior(header_of(exam), header))
    return max(earlier, key=lambda exam: header_of(exam).study_date or "", default=None)


def is_prior(earlier: Header, present: Header) -> bool:
    """Whether `earlier` is of the same woman as `present`, on an earlier day."""
    dated = earlier.study_date and present.study_date and earlier.study_date < present.study_date
    return bool(dated) and is_same_woman(earlier, present)


def is_same_woman(first: Header, second: Header) -> bool:
    """Whether they share a patient id, and no name, birth date, issuer or age that both state differs.

    Sites and anonymisers give one id to several women, and another woman's exam is worse than none.
    """
    if not first.patient_id or first.patient_id != second.patient_id:
        return False
    if any(header.patient_check and not header.identity_check for header in (first, second)):
        return False  # stored by 0.2.0: she has a name, and nothing to compare it by
    checks = zip(*((header.identity_check or "..").split(".") for header in (first, second)), strict=False)
    if any(one and other and one != other for one, other in checks):
        return False
    births = [
        int(year) - header.age_years
        for header in (first, second)
        if header.age_years and (year := (header.study_date or "")[:4]).isdecimal()
    ]
    return len(births) < 2 or abs(births[0] - births[1]) <= 1
