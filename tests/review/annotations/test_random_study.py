"""Random reader studies, checked against a plain model of what each reader did."""

import copy
import random
from collections import Counter

import pytest
from helpers.dicom_files import plain_breast, write_dicom
from helpers.workstation import box, point, verdict

from calcspot.studies.study import short_id

READERS = ("Ann", "Bo", "Cy")
CASES = {"A": ("A/L-CC.dcm", "A/L-MLO.dcm", "A/R-CC.dcm", "A/R-MLO.dcm"), "B": ("B/L-CC.dcm",)}
EDITED = ("A/L-CC.dcm", "A/L-MLO.dcm", "B/L-CC.dcm")
PLACES = [(40 + 60 * index, 120) for index in range(4)]  # few, so that readers often agree


class ReaderStudy:
    """Each action goes to the server and, if it should succeed, to the model: dictionaries by (reader, image)."""

    def __init__(self, start, images, seed):
        self.start, self.images, self.random = start, images, random.Random(seed)
        self.reads, self.locked, self.withdrawn, self.saves = {}, {}, set(), []
        self.decisions = {}  # by (image, id): the readers who had marked it when it was settled
        self.api = start()
        for name in (*READERS, "Judge"):
            self.api.post("readers", {"name": name, "adjudicator": name == "Judge"})

    def pick(self, *choices):
        return self.random.choice(choices)

    def save(self, name, reader, mode, item_id, after):
        shown = self.api.read(name, reader, mode)
        change = {"id": item_id, "before": shown["items"].get(item_id), "after": after}
        body = {"id": str(len(self.saves)), "sha256": shown["sha256"], "changes": [change]}
        route = f"images/{short_id(name)}/reads/{mode}"
        answer = self.api.post(route, body, reader=reader)
        if answer.status_code == 200:
            self.saves.append((route, body, reader))
        return answer

    def edit(self):
        reader, name = self.pick(*READERS), self.pick(*EDITED)
        index, (x, y) = self.pick(*enumerate(PLACES))
        x += self.random.randint(0, 3)
        declared = verdict(self.pick("complete", "clusters", "normal", "partial"), birads=self.pick(None, "2", "4A"))
        item_id, after = self.pick(
            (f"p{index}", point(x, y, rejected=self.random.random() < 0.2)),
            (f"b{index}", box(x, y + 50, x + 30, y + 80, pathology=self.pick(None, "benign", "malignant"))),
            (self.pick(f"p{index}", f"b{index}", "verdict"), None),
            ("verdict", declared),
        )
        items = {key: item for key, item in (self.reads.get((reader, name), {}) | {item_id: after}).items() if item}
        contradicts = items.get("verdict", {}).get("marking") == "normal" and marks_in(items.values())
        allowed = not contradicts and (reader, name) not in self.withdrawn
        assert self.save(name, reader, "own", item_id, after).status_code == (200 if allowed else 409)
        if allowed:
            self.reads[reader, name] = items

    def lock(self):
        reader, case = self.pick(*READERS), self.pick(*CASES)
        self.api.lock(case, reader)
        for name in CASES[case]:
            self.locked.setdefault((reader, name), copy.deepcopy(self.reads.get((reader, name), {})))

    def withdraw(self):
        reader, case, withdrawn = self.pick(*READERS), self.pick(*CASES), self.pick(True, False, False)
        self.api.withdraw(case, reader, withdrawn)
        keys = {(reader, name) for name in CASES[case]}
        self.withdrawn = self.withdrawn | keys if withdrawn else self.withdrawn - keys
        for name in CASES[case]:
            self.check_consensus(name)

    def settle(self):
        """One decision, by the adjudicator or by a reader who may see the consensus. Nothing else may change."""
        name = self.pick(*EDITED)
        decider = self.pick("Judge", "Judge", *(reader for reader, image in self.locked if image == name))
        before = self.api.read(name, decider, "consensus")
        disputes = [finding for finding in before["findings"] if finding["state"] == "disputed"]
        if not disputes or self.random.random() < 0.2:
            item_id, decision = "verdict", {"kind": "ruling", "birads": self.pick("2", "3")}
        else:
            finding = self.pick(*disputes)
            is_point = finding["mark"]["kind"] == "point"
            elsewhere = {"y": 300} if is_point else {"box": [5, 300, 25, 320]}
            said = {} if is_point else {"pathology": self.pick("benign", "unknown")}
            item_id, decision = finding["id"], finding["mark"] | said | self.pick({}, {"rejected": True}, elsewhere)
            self.decisions[name, item_id] = set(finding["readers"])
        self.save(name, decider, "consensus", item_id, None)
        after = self.save(name, decider, "consensus", item_id, decision).json()
        [decided] = [one for one in after["findings"] + after["labels"] if one.get("id", "verdict") == item_id]
        assert (decided["state"] != "disputed", decided["settled_by"]) == (True, decider)
        assert decided["unconfirmed"] == (decider in self.standing(name))
        assert others(after, item_id) == others(before, item_id)

    def standing(self, name):
        made = [reader for reader in READERS if self.reads.get((reader, name)) or (reader, name) in self.locked]
        return [reader for reader in made if (reader, name) not in self.withdrawn]

    def check_consensus(self, name):
        """Each difference between the standing reads is in dispute or settled, and nothing rests on a withdrawn one."""
        page, reads = self.api.read(name, "Judge", "consensus"), {}
        assert list(page["opinions"]) == self.standing(name)
        assert len({finding["id"] for finding in page["findings"]}) == len(page["findings"])
        for reader in self.standing(name):
            reads[reader] = {
                key: one for key, one in self.reads.get((reader, name), {}).items() if not one.get("rejected")
            }
        differences = Counter()
        for item_id in {key for items in reads.values() for key in items} - {"verdict"}:
            said = {reader: items[item_id].get("pathology") for reader, items in reads.items() if item_id in items}
            if len(said) < len(reads) or set(said.values()) >= {"benign", "malignant"}:
                differences[frozenset(said.items())] += 1
        assert differences <= Counter(
            frozenset(one["readers"].items()) for one in page["findings"] if one["state"] != "agreed"
        )
        if {items.get("verdict", {}).get("birads") for items in reads.values()} >= {"2", "4A"}:
            assert [label["name"] for label in page["labels"]] == ["birads"]
        for finding in page["findings"]:
            rested_on = self.decisions.get((name, finding["id"]), set())
            gone = [reader for reader in rested_on if (reader, name) in self.withdrawn]
            is_unchanged = all(self.holds(reader, name, finding) for reader in gone)
            if gone and is_unchanged and not finding["readers"]:
                assert finding["state"] != "accepted"
        return page

    def holds(self, reader, name, finding):
        """Whether the reader's mark is still where the dispute was."""
        kind, x = finding["id"].split(":")[1:3]
        item = self.reads.get((reader, name), {}).get(f"{kind[0]}{int(float(x)) // 60}")
        return bool(item) and not item.get("rejected")

    def resend(self):
        if self.saves:
            route, body, reader = self.pick(*self.saves)
            self.api.post(route, body, reader=reader)

    def restart(self):
        self.api.workstation.close()
        self.api = self.start()

    def replace_file(self):
        name = "B/L-CC.dcm"
        pixels = plain_breast(400, 300, seed=self.random.randrange(100, 10**6))
        write_dicom(self.images / name, pixels, PatientID="B", StudyInstanceUID="1.2.66")
        for reader in READERS:
            self.reads.pop((reader, name), None)
            self.locked.pop((reader, name), None)
            self.withdrawn.discard((reader, name))
        self.decisions = {key: readers for key, readers in self.decisions.items() if key[0] != name}

    def check(self):
        for reader in READERS:
            for name in EDITED:
                assert said(self.api.items(name, reader)) == said(self.reads.get((reader, name), {}))
            self.check_export(reader, reader, "own")
            self.check_export(reader, reader, "blind")
        for (reader, name), items in self.locked.items():
            assert said(self.api.items(name, reader, "blind")) == said(items)
        self.check_export("consensus", "Judge", "consensus")
        rows = self.api.rows(reader="Judge")
        for case, names in CASES.items():
            pages = map(self.check_consensus, names)
            questions = [one for page in pages for one in page["findings"] + page["labels"]]
            is_open = any(one["state"] == "disputed" or one["unconfirmed"] for one in questions)
            assert bool(rows[case]["disputes"]) == is_open

    def check_export(self, read, viewer, mode):
        """The tables, read back from the disk, hold just what the page is sent."""
        pages = {name: self.api.read(name, viewer, mode) for name in EDITED}
        on_screen = {
            name: (
                page["declaration"]["marking"],
                (page["declaration"]["birads"] or "").lower(),
                marks_in(one["mark"] for one in page["findings"] if one["dispute"] != "mark"),
            )
            for name, page in pages.items()
            if page["exported"]
        }
        exported = {
            name: (
                image.marking,
                image.columns.get("birads", ""),
                Counter([*((one.x, one.y) for one in image.calcifications), *(one.box for one in image.clusters)]),
            )
            for name, image in self.api.export(read, "Judge", blind_only=mode == "blind")[1].items()
        }
        assert exported == on_screen


def others(page, item_id):
    """The findings but one, without what follows from that one."""
    return {one["id"]: one | {"members": None} for one in page["findings"] if one["id"] != item_id}


def marks_in(items):
    marks = [item for item in items if item["kind"] != "verdict" and not item.get("rejected")]
    return Counter(tuple(mark.get("box") or (mark["x"], mark["y"])) for mark in marks)


def said(items):
    return {key: {field: value for field, value in item.items() if value} for key, item in items.items()}


@pytest.mark.parametrize("seed", range(2))
def test_the_export_is_what_the_page_is_sent_and_no_locked_read_changes(serve, study, seed):
    run = ReaderStudy(lambda: serve(study.images, results=study.results, blind=True), study.images, seed)
    weights = {run.edit: 24, run.settle: 8, run.resend: 3, run.lock: 2, run.withdraw: 4, run.restart: 1}
    for _ in range(3):
        for action in run.random.choices(list(weights), list(weights.values()), k=35):
            action()
        run.check()
        run.replace_file()
    run.check()
    assert run.locked
