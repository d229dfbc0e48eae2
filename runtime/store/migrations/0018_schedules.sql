-- The sets of schedules that workers declare. During a deploy there are two, and the newer one leads.
CREATE TABLE belay.schedule_sets (
  hash      text PRIMARY KEY,
  since     timestamptz NOT NULL DEFAULT belay.now(),
  -- When a worker last declared it, and when one last compared it with Temporal.
  seen_at   timestamptz NOT NULL DEFAULT belay.now(),
  synced_at timestamptz
);

-- Those that may exist on Temporal. Its own list lags behind, and also holds other deployments' schedules.
CREATE TABLE belay.schedules (name text PRIMARY KEY);
