"""What a read or the consensus holds, what is disputed, and how the image is declared.

The page, the worklist and the export all take this from `read_state`, so they cannot differ.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from calcspot.datasets.truth import Marking
from calcspot.review.annotations.consensus import Finding, compare, differ, has_lapsed, unanimous, withdrawn_since
from calcspot.review.annotations.items import (
    CONSENSUS,
    DECLARATION_ID,
    Change,
    Declaration,
    Item,
    Items,
    Mark,
    Ruling,
    declaration_of,
    marks_of,
    ruled_fields,
)
from calcspot.review.annotations.store import ConflictError, Signature, Store, StoredRead
from calcspot.review.catalogue.cases import ImageKey
from calcspot.wording import counted

LABEL_NAMES = {"marking": "declaration", "birads": "BI-RADS", "pathology": "pathology"}
_WEAKEST_FIRST: tuple[Marking, ...] = ("partial", "clusters", "complete", "normal")


@dataclass(frozen=True)
class Label:
    """A part of the consensus's declaration that readers differ on, or that somebody has ruled on.

    Attributes:
        name: "marking", "birads" or "pathology".
        ruling: The value that `settled_by` gave it.
        reopened: Whether that ruling rested on a read that has been withdrawn since.
    """

    name: str
    state: Literal["disputed", "settled"]
    ruling: str | None = None
    settled_by: str | None = None
    reopened: bool = False


@dataclass(frozen=True)
class ReadState:
    """One read of one image.

    Attributes:
        items: What is stored, which edits are made against.
        findings: Every point and box, true or not.
        declaration: The declaration that holds, and is exported.
        caveat: Why that is weaker than what was declared, if it is.
        opinions: For the consensus, the declaration of each reader who counts.
        exported: Whether an export has a row for the image.
        locked: For the consensus, whether every read that counts is locked.
        withdrawn: For the consensus, whether any read of the image is withdrawn.
    """

    items: Items
    findings: list[Finding]
    declaration: Declaration
    caveat: str = ""
    opinions: dict[str, Declaration] = field(default_factory=dict)
    labels: list[Label] = field(default_factory=list)
    exported: bool = False
    locked: bool = False
    withdrawn: bool = False

    @property
    def true_marks(self) -> list[Mark]:
        return [finding.mark for finding in self.findings if finding.is_true]

    @property
    def questions(self) -> list[Finding | Label]:
        """All that can be agreed, disputed or settled."""
        return [*self.findings, *self.labels]

    @property
    def disputes(self) -> list[str]:
        """What each open dispute is about: "mark", "cluster's pathology", or one of the `LABEL_NAMES`."""
        marks = ["mark" if one.dispute == "mark" else "cluster's pathology" for one in self.findings if one.dispute]
        return marks + [LABEL_NAMES[label.name] for label in self.labels if label.state == "disputed"]

    def is_unconfirmed(self, question: Finding | Label) -> bool:
        """Whether one of the image's own readers settled it. That holds, but an adjudicator should look at it."""
        return question.state != "disputed" and question.settled_by in self.opinions


def disputes_in_words(disputes: Sequence[str]) -> str:
    """Such as "2 marks, BI-RADS", from `ReadState.disputes`."""
    marks = disputes.count("mark")
    return ", ".join([*([counted(marks, "mark")] if marks else []), *sorted(set(disputes) - {"mark"})])


def read_state(store: Store, image: ImageKey, read: str, *, before_lock: bool = False) -> ReadState:
    """A reader's read or, for `CONSENSUS`, all reads together. `before_lock` takes them as they were locked."""
    reads = store.reads(image, before_lock=before_lock)
    if read == CONSENSUS:
        return consensus_state(reads, store.spacing_mm(image) or (1, 1))  # without a spacing there are no marks
    own = reads.get(read, StoredRead())
    return ReadState(
        own.items,
        [Finding.decided(item_id, mark, {read: mark}) for item_id, mark in marks_of(own.items).items()],
        declaration_of(own.items),
        exported=bool(own.items) and not own.withdrawn,
        locked=own.locked,
        withdrawn=own.withdrawn,
    )


def apply_changes(
    store: Store, image: ImageKey, read: str, changes: Sequence[Change], *, reader: str, overwrite: bool = False
) -> None:
    """Change a read, inside a transaction of the store. No change may leave an image both free and marked.

    With `overwrite`, the changes prevail over what was saved since the browser made them.
    """
    if overwrite:
        changes = _rebased(changes, store.reads(image).get(read, StoredRead()).items)
    store.edit(image, read, changes, reader=reader)
    state = read_state(store, image, read)
    has_marks = any(finding.state != "rejected" for finding in state.findings)
    # Readers may add marks after the consensus was declared free, and those must still be open to a decision.
    is_checked = read != CONSENSUS or any(_is_free(change.after) and not _is_free(change.before) for change in changes)
    if is_checked and has_marks and _is_free(state.items.get(DECLARATION_ID)):
        raise ConflictError("an image that is free of calcifications cannot hold marks")


def _is_free(item: Item | None) -> bool:
    return isinstance(item, Declaration | Ruling) and item.marking == "normal"


def _rebased(changes: Sequence[Change], stored: Items) -> list[Change]:
    items: dict[str, Item | None] = dict(stored)
    declared, rebased = stored.get(DECLARATION_ID), []
    if (
        declared
        and _is_free(declared)
        and any(isinstance(one.after, Mark) and not one.after.rejected for one in changes)
    ):
        undeclared = declared.model_copy(update={"marking": "readers" if isinstance(declared, Ruling) else "partial"})
        changes = [Change(id=DECLARATION_ID, before=declared, after=undeclared), *changes]
    for change in changes:
        rebased.append(change.rebased(items.get(change.id)))
        items[change.id] = rebased[-1].after
    return rebased


def consensus_state(reads: Mapping[str, StoredRead], spacing_mm: tuple[float, float]) -> ReadState:
    """A reader counts who has said something of the image or has locked it, and has not withdrawn."""
    decisions = reads.get(CONSENSUS, StoredRead())
    made = {name: read for name, read in reads.items() if name != CONSENSUS and (read.items or read.locked)}
    standing = {name: read for name, read in made.items() if not read.withdrawn}
    withdrawn = {name: read for name, read in made.items() if read.withdrawn}
    findings = compare(standing, withdrawn, decisions, spacing_mm)
    opinions = {name: declaration_of(read.items) for name, read in standing.items()}
    labels = [label for name in LABEL_NAMES if (label := _label(name, opinions, withdrawn, decisions))]

    common = {
        "marking": min((one.marking for one in opinions.values()), key=_WEAKEST_FIRST.index, default="partial"),
        "birads": unanimous(one.birads for one in opinions.values()),
        "pathology": unanimous(one.pathology for one in opinions.values()),
    }
    declaration = Declaration.model_validate(
        common | {one.name: one.ruling for one in labels if one.state == "settled"}
    )
    if caveat := _caveat(declaration.marking, findings):
        declaration = declaration.model_copy(update={"marking": "partial"})
    return ReadState(
        decisions.items,
        findings,
        declaration,
        caveat,
        opinions,
        labels,
        exported=bool(decisions.items) or any(read.items for read in standing.values()),
        locked=all(read.locked for read in standing.values()),
        withdrawn=bool(withdrawn),
    )


def _label(
    name: str, opinions: Mapping[str, Declaration], withdrawn: Mapping[str, StoredRead], decisions: StoredRead
) -> Label | None:
    given = [getattr(opinion, name) for opinion in opinions.values()]
    ruled = ruled_fields(decisions.items.get(DECLARATION_ID))
    if name not in ruled:
        # A marking tells how much a reader did. Where two contradict each other, there is a disputed mark.
        return Label(name, "disputed") if name != "marking" and differ(given) else None
    signature = decisions.signatures.get((DECLARATION_ID, name), Signature())
    lost = [getattr(declaration_of(withdrawn[reader].items), name) for reader in withdrawn_since(signature, withdrawn)]
    reopened = has_lapsed(ruled[name], given, lost)
    return Label(name, "disputed" if reopened else "settled", ruled[name], signature.name, reopened)


def _caveat(marking: Marking, findings: list[Finding]) -> str:
    """An open dispute might be a calcification, so its place must not become a negative."""
    if any(finding.dispute == "mark" for finding in findings):
        return "Partial until every disputed mark is settled."
    if marking == "normal" and any(finding.is_true for finding in findings):
        return "Declared free, but it has marks."
    return ""
