-- Format 1 knew studies and images by their UIDs alone. upgrade.py then reads the patients from the files.
BEGIN;

DROP VIEW wanted;

ALTER TABLE studies RENAME COLUMN uid TO name;
ALTER TABLE studies ADD COLUMN uid TEXT;
ALTER TABLE studies ADD COLUMN study_id TEXT;
ALTER TABLE studies ADD COLUMN missing_reports TEXT;
UPDATE studies SET uid = name;
CREATE UNIQUE INDEX study_ids ON studies (study_id);

ALTER TABLE images RENAME COLUMN uid TO name;
ALTER TABLE images ADD COLUMN uid TEXT;
ALTER TABLE images ADD COLUMN sha256 TEXT;
ALTER TABLE images ADD COLUMN side_and_view TEXT;
ALTER TABLE images ADD COLUMN fingerprint TEXT;
UPDATE images SET uid = name;

PRAGMA user_version = 2;
COMMIT;
