-- Times are seconds since 1970. No column holds a name or a patient id.
BEGIN;

CREATE TABLE studies (
    uid TEXT PRIMARY KEY,
    last_arrival REAL NOT NULL,
    closed REAL,                          -- NULL while it gathers images or awaits its report
    revision INTEGER NOT NULL DEFAULT 0,  -- how many sets of reports it has had
    held INTEGER NOT NULL DEFAULT 1,      -- whether it has files on the disk
    attempts INTEGER NOT NULL DEFAULT 0,
    next_try REAL NOT NULL DEFAULT 0,
    error TEXT
);
CREATE INDEX open_studies ON studies (last_arrival) WHERE closed IS NULL;
CREATE INDEX held_studies ON studies (closed) WHERE held;

-- A row outlives its file, so that an image sent again is still known.
CREATE TABLE images (
    study TEXT NOT NULL REFERENCES studies,
    uid TEXT NOT NULL,
    kind TEXT NOT NULL CHECK (kind IN ('presentation', 'raw', 'aside')),
    source TEXT,                          -- the raw image that it was made from
    status TEXT,                          -- its result's; NULL until it has one
    reported INTEGER NOT NULL DEFAULT 0,
    held INTEGER NOT NULL DEFAULT 1,
    PRIMARY KEY (study, uid)
);

-- What a study's next report covers: one image of each raw and presentation pair.
CREATE VIEW wanted AS
SELECT rowid AS position, * FROM images AS image
WHERE held AND (kind = 'presentation' OR kind = 'raw' AND NOT EXISTS (
    SELECT 1 FROM images WHERE study = image.study AND kind = 'presentation' AND source = image.uid
));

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

PRAGMA user_version = 1;
COMMIT;
