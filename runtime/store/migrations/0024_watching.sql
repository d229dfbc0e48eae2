-- What watched rules and guards made of a write. `ActionRow` explains the column.
ALTER TABLE belay.actions ADD watched json;
CREATE INDEX actions_watched ON belay.actions (seq) WHERE watched IS NOT NULL;
-- Reads and messages have no row in the ledger.
CREATE INDEX journal_watched ON belay.journal (run_id) WHERE kind = 'verdict' AND data -> 'watched' IS NOT NULL;

-- What each live worker's policy leaves unenforced. The API may hold another policy, and has to tell the truth.
CREATE TABLE belay.worker_policies (
  worker   uuid PRIMARY KEY,
  watching json,
  seen_at  timestamptz NOT NULL DEFAULT belay.now()
);
