-- A worker that takes faults could not use the rules of this run of a drill, as when it lacks one of their faults.
CREATE TABLE belay.unused_rules (
  run_id  text NOT NULL REFERENCES belay.runs ON DELETE CASCADE,
  -- As Temporal knows it.
  worker  text NOT NULL,
  problem text NOT NULL,
  PRIMARY KEY (run_id, worker)
);
