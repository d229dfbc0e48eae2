-- The points that a run of a search has passed, in order, and the fault rules that could fire at each.
CREATE TABLE belay.drill_visits (
  seq    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  run_id text NOT NULL REFERENCES belay.runs ON DELETE CASCADE,
  point  text NOT NULL,
  fits   text[] NOT NULL
);
CREATE INDEX drill_visits_by_run ON belay.drill_visits (run_id);
