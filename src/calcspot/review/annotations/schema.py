"""The tables of the annotation store, and the steps from each format to the next."""

import sqlite3
from pathlib import Path

from calcspot.storage.versions import database_version

_FORMAT_1 = """
CREATE TABLE study (blind INTEGER NOT NULL);
CREATE TABLE readers (folded TEXT PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE images (
    image TEXT, sha256 TEXT, spacing_x_mm REAL NOT NULL, spacing_y_mm REAL NOT NULL, PRIMARY KEY (image, sha256)
);
CREATE TABLE edits (
    id INTEGER PRIMARY KEY,
    image TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    read TEXT NOT NULL,
    reader TEXT NOT NULL,
    time TEXT NOT NULL,
    blind INTEGER NOT NULL,
    from_model INTEGER NOT NULL,
    item TEXT NOT NULL,
    value TEXT
);
CREATE INDEX edits_by_image ON edits (image, sha256);
CREATE INDEX edits_by_read ON edits (read, image);
CREATE TABLE locks (
    reader TEXT, image TEXT, sha256 TEXT, stamp TEXT NOT NULL, time TEXT NOT NULL, PRIMARY KEY (reader, image, sha256)
);
INSERT INTO study VALUES (0)
"""

_FORMAT_2 = """
ALTER TABLE study ADD id TEXT;
ALTER TABLE study ADD port INTEGER;
UPDATE study SET id = lower(hex(randomblob(8)));

CREATE TABLE hashes (image TEXT PRIMARY KEY, stamp TEXT NOT NULL, sha256 TEXT NOT NULL);
REPLACE INTO hashes SELECT image, stamp, sha256 FROM locks WHERE sha256 != '' ORDER BY time;

ALTER TABLE locks RENAME TO old_locks;
CREATE TABLE locks (
    reader TEXT, image TEXT, sha256 TEXT, time TEXT NOT NULL, last_edit INTEGER NOT NULL,
    PRIMARY KEY (reader, image, sha256)
);
CREATE INDEX locks_by_image ON locks (image, sha256);
INSERT INTO locks SELECT reader, image, sha256, time, (
    SELECT coalesce(max(id), 0) FROM edits
    WHERE image = old.image AND sha256 = old.sha256 AND read = old.reader AND time <= old.time
) FROM old_locks AS old;
DROP TABLE old_locks;

-- In format 1 an adjudicator locked cases as a reader. Those locks must not count as reads without marks.
ALTER TABLE readers ADD adjudicator INTEGER NOT NULL DEFAULT 0;
UPDATE readers SET adjudicator = 1 WHERE name IN (SELECT reader FROM edits EXCEPT SELECT read FROM edits);

CREATE TABLE withdrawals (
    id INTEGER PRIMARY KEY,
    reader TEXT NOT NULL,
    image TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    time TEXT NOT NULL,
    withdrawn INTEGER NOT NULL
);
CREATE INDEX withdrawals_by_image ON withdrawals (image, sha256);
CREATE TABLE saves (id TEXT PRIMARY KEY)
"""

# Points have also gained `part_of`, and boxes the pathology "unknown".
_FORMAT_3 = """
ALTER TABLE withdrawals ADD last_edit INTEGER NOT NULL DEFAULT 0;
UPDATE withdrawals SET last_edit = (
    SELECT coalesce(max(id), 0) FROM edits
    WHERE image = withdrawals.image AND sha256 = withdrawals.sha256 AND time <= withdrawals.time
)
"""

_STEPS = (_FORMAT_1, _FORMAT_2, _FORMAT_3)
FORMAT = len(_STEPS)


def upgrade(database: sqlite3.Connection, path: Path) -> None:
    """Bring an empty or older store to the present format. Call it inside a transaction."""
    for step in _STEPS[database_version(database, path, "annotation", FORMAT) :]:
        for statement in step.split(";"):  # `executescript` would end the transaction
            database.execute(statement)
    database.execute(f"PRAGMA user_version = {FORMAT}")
