-- Every total that a policy has had here, so that one which is renamed or changed finds the shares of what it was.
CREATE TABLE belay.totals (
  name    text NOT NULL,
  -- The fingerprint of the next three. Shares are stored under it, and not under the name.
  measure text NOT NULL,
  actions text[] NOT NULL,
  sum     text NOT NULL,
  per     text NOT NULL,
  PRIMARY KEY (name, measure)
);

-- Of a share: its total's measure and its write's action. Both are null for a business key.
ALTER TABLE belay.reservations ADD measure text, ADD action text;
UPDATE belay.reservations r SET action = a.name FROM belay.actions a WHERE a.id = r.action_id AND r.amount <> 0;

-- The measures that a write has been counted in.
ALTER TABLE belay.actions ADD counted_in text[] NOT NULL DEFAULT '{}';
CREATE INDEX actions_to_count ON belay.actions (name, counted_in, coalesce(applied_at, 'infinity'), seq)
  WHERE kind = 'write' AND status IN ('in_review', 'approved', 'held', 'executing', 'unknown', 'applied', 'undo_failed');
