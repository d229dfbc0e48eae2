-- The images and PDFs of a run. Its values hold references to them.
CREATE TABLE belay.files (
  run_id     text NOT NULL REFERENCES belay.runs ON DELETE CASCADE,
  id         text NOT NULL,
  media_type text NOT NULL,
  bytes      bytea NOT NULL,
  PRIMARY KEY (run_id, id)
);
-- They are compressed already.
ALTER TABLE belay.files ALTER bytes SET STORAGE EXTERNAL;
