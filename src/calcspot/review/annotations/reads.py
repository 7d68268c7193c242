"""What a read or the consensus holds, what is disputed, and how the image is declared.

The page, the worklist and the export all take this from `read_state`, so they cannot differ.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from calcspot.datasets.truth import Marking
from calcspot.review.annotations.consensus import Finding, compare, unanimous
from calcspot.review.annotations.items import (
    CONSENSUS,
    DECLARATION_ID,
    Change,
    Declaration,
    Items,
    Mark,
    Ruling,
    declaration_of,
    marks_of,
    true_marks,
)
from calcspot.review.annotations.store import ConflictError, Store, StoredRead
from calcspot.review.catalogue.cases import ImageKey

_WEAKEST_FIRST: tuple[Marking, ...] = ("partial", "clusters", "complete", "normal")


@dataclass(frozen=True)
class ReadState:
    """One read of one image.

    Attributes:
        items: What is stored, which edits are made against.
        findings: Every point and box, true or not.
        declaration: The declaration that holds, and is exported.
        caveat: Why that is weaker than what was declared, if it is.
        opinions: For the consensus, the declaration of each reader who counts.
        differing: For the consensus, "birads" and "pathology" where readers differ and nobody has ruled.
        exported: Whether an export has a row for the image.
    """

    items: Items
    findings: list[Finding]
    declaration: Declaration
    caveat: str = ""
    opinions: dict[str, Declaration] = field(default_factory=dict)
    differing: list[str] = field(default_factory=list)
    exported: bool = False
    locked: bool = False
    withdrawn: bool = False

    @property
    def true_marks(self) -> list[Mark]:
        return [finding.mark for finding in self.findings if finding.is_true]

    @property
    def disputed_marks(self) -> int:
        return sum(finding.state == "disputed" for finding in self.findings)


def read_state(store: Store, image: ImageKey, read: str, *, before_lock: bool = False) -> ReadState:
    """A reader's read or, for `CONSENSUS`, all reads together. `before_lock` takes them as they were locked."""
    reads = store.reads(image, before_lock=before_lock)
    if read == CONSENSUS:
        return consensus_state(reads, store.spacing_mm(image) or (1, 1))  # without a spacing there are no marks
    own = reads.get(read, StoredRead())
    return ReadState(
        own.items,
        [Finding.decided(item_id, mark, [read]) for item_id, mark in marks_of(own.items).items()],
        declaration_of(own.items),
        exported=bool(own.items) and not own.withdrawn,
        locked=own.locked,
        withdrawn=own.withdrawn,
    )


def apply_changes(store: Store, image: ImageKey, read: str, changes: Sequence[Change], *, reader: str) -> None:
    """Change a read, inside a transaction of the store. No change may leave an image both free and marked."""
    store.edit(image, read, changes, reader=reader)
    state = read_state(store, image, read)
    has_marks = any(finding.state != "rejected" for finding in state.findings)
    # Readers may add marks after the consensus was declared free, and those must still be open to a decision.
    is_checked = read != CONSENSUS or any(change.id == DECLARATION_ID for change in changes)
    if is_checked and has_marks and getattr(state.items.get(DECLARATION_ID), "marking", None) == "normal":
        raise ConflictError("an image that is free of calcifications cannot hold marks")


def consensus_state(reads: Mapping[str, StoredRead], spacing_mm: tuple[float, float]) -> ReadState:
    """A reader counts who has said something of the image or has locked it, and has not withdrawn."""
    decisions = reads.get(CONSENSUS, StoredRead()).items
    counted = {
        name: read.items
        for name, read in reads.items()
        if name != CONSENSUS and (read.items or read.locked) and not read.withdrawn
    }
    findings = compare({name: true_marks(items) for name, items in counted.items()}, marks_of(decisions), spacing_mm)
    opinions = {name: declaration_of(items) for name, items in counted.items()}

    ruled = ruled_fields(decisions)
    common = {
        "marking": min((one.marking for one in opinions.values()), key=_WEAKEST_FIRST.index, default="partial"),
        "birads": unanimous(one.birads for one in opinions.values()),
        "pathology": unanimous(one.pathology for one in opinions.values()),
    }
    declaration = Declaration.model_validate(common | ruled)
    if caveat := _caveat(declaration.marking, findings):
        declaration = declaration.model_copy(update={"marking": "partial"})
    differing = [
        name
        for name in ("birads", "pathology")
        if name not in ruled and common[name] is None and any(getattr(one, name) for one in opinions.values())
    ]
    exported = bool(decisions) or any(counted.values())
    return ReadState(decisions, findings, declaration, caveat, opinions, differing, exported)


def ruled_fields(decisions: Items) -> dict[str, str | None]:
    """The parts of its declaration that the consensus sets itself."""
    ruling = decisions.get(DECLARATION_ID, Ruling()).model_dump(exclude={"kind"})
    return {name: value for name, value in ruling.items() if value != "readers"}


def _caveat(marking: Marking, findings: list[Finding]) -> str:
    """An open dispute might be a calcification, so its place must not become a negative."""
    if any(finding.state == "disputed" for finding in findings):
        return "Partial until every disputed mark is settled."
    if marking == "normal" and any(finding.is_true for finding in findings):
        return "Declared free, but it has marks."
    return ""
