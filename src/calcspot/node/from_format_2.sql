-- Format 3 knows rejection notes. Every queue passes through this script, a new one too.
BEGIN;

ALTER TABLE images ADD COLUMN rejected INTEGER NOT NULL DEFAULT 0;
CREATE INDEX study_uids ON studies (uid);

-- Rejected images that had not arrived when their note did.
CREATE TABLE early_rejections (study_uid TEXT NOT NULL, image_uid TEXT NOT NULL, PRIMARY KEY (study_uid, image_uid));

-- The images to analyse. A rejected image takes its raw one with it. Otherwise a raw image is left out only where its
-- presentation image has been analysed, or may yet be, and the pair is beyond doubt. That only saves work: of the
-- images that have results, `studies` decides which count.
DROP VIEW IF EXISTS wanted;
CREATE VIEW wanted AS
SELECT rowid AS position, * FROM images AS image
WHERE held AND NOT rejected
AND NOT (kind = 'raw' AND EXISTS (SELECT 1 FROM images WHERE study = image.study AND source = image.uid AND rejected))
AND NOT (
    kind = 'raw' AND status IS NULL
    AND (SELECT count(*) FROM images WHERE study = image.study AND uid = image.uid) = 1
    AND EXISTS (
        SELECT 1 FROM images WHERE study = image.study AND source = image.uid AND side_and_view IS image.side_and_view
        AND (status = 'analysed' OR status IS NULL AND held)
    )
);

PRAGMA user_version = 3;
COMMIT;
