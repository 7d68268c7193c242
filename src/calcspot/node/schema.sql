-- No column holds a patient's name or id.
-- `closed` and `since` are seconds since 1970. `last_arrival` and `next_try` are readings of the monotonic clock, which
-- nobody can set; they mean nothing after a reboot, and each start resets them.
-- from_format_2.sql completes it.
BEGIN;

CREATE TABLE studies (
    name TEXT PRIMARY KEY,                -- its folder: the UID, then -2, -3... for further patients under that UID
    last_arrival REAL NOT NULL,
    closed REAL,                          -- NULL while it gathers images or awaits its report
    revision INTEGER NOT NULL DEFAULT 0,  -- how many sets of reports it has had
    held INTEGER NOT NULL DEFAULT 1,      -- whether it has files on the disk
    attempts INTEGER NOT NULL DEFAULT 0,
    next_try REAL NOT NULL DEFAULT 0,
    error TEXT,                           -- why it is held up
    uid TEXT,
    study_id TEXT,                        -- a hash of the patient and the study; see upgrade.py for format 1's
    missing_reports TEXT                  -- which of its latest reports could not be made, and why
);
CREATE INDEX open_studies ON studies (last_arrival) WHERE closed IS NULL;
CREATE INDEX held_studies ON studies (closed) WHERE held;
CREATE UNIQUE INDEX study_ids ON studies (study_id);

-- A row outlives its file, so that an image sent again is still known.
CREATE TABLE images (
    study TEXT NOT NULL REFERENCES studies,
    name TEXT NOT NULL,                   -- its file: the UID, then -2, -3... for other content under that UID
    kind TEXT NOT NULL CHECK (kind IN ('presentation', 'raw', 'aside')),
    source TEXT,                          -- the UID of the raw image that it was made from
    status TEXT,                          -- its result's; NULL until it has one
    reported INTEGER NOT NULL DEFAULT 0,  -- whether reports have been made since it arrived
    held INTEGER NOT NULL DEFAULT 1,
    uid TEXT,
    sha256 TEXT,                          -- of its file; it may be NULL until it has a result
    side_and_view TEXT,
    fingerprint TEXT,                     -- a hash of what a report said of it; NULL if none counted it
    PRIMARY KEY (study, name)
);

CREATE TABLE reports (
    uid TEXT PRIMARY KEY,
    series TEXT NOT NULL,
    sop_class TEXT NOT NULL,
    study TEXT NOT NULL REFERENCES studies,
    revision INTEGER NOT NULL,
    name TEXT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('waiting', 'delivered', 'kept')),
    since REAL NOT NULL,                  -- when it took that state
    attempts INTEGER NOT NULL DEFAULT 0,
    next_try REAL NOT NULL DEFAULT 0,
    error TEXT
);
CREATE INDEX study_reports ON reports (study);
CREATE INDEX waiting_reports ON reports (since) WHERE state = 'waiting';

PRAGMA user_version = 2;
COMMIT;
