-- Each worker renews its row twice a second. If the rows are lost, Temporal's time-outs still find a dead worker.
CREATE UNLOGGED TABLE belay.workers (
  -- As Temporal knows it.
  identity    text PRIMARY KEY,
  task_queue  text NOT NULL,
  -- Since when its renewals have had no gap.
  since       timestamptz NOT NULL,
  seen_at     timestamptz NOT NULL,
  -- When others next look for work that it has left, and how often they have.
  look_at     timestamptz NOT NULL,
  looks       integer NOT NULL DEFAULT 0
);

-- By strand or ledger row: which callback has blocked or ended a worker, until a person is asked about it.
ALTER TABLE belay.runs ADD blames jsonb;
