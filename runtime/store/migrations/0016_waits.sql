-- Events from outside, for `to.wait`. What Belay itself tells of is in belay.events.
CREATE TABLE belay.sent_events (
  seq          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  -- A sealed hash of its mode, tenant and id. An erased event keeps this alone, so that a repeat still counts once.
  key          text NOT NULL UNIQUE,
  -- A hash of its mode, tenant and name. It reaches the waits on the same channel.
  channel      text,
  request_hash text,
  -- Its id, its sender and its payload.
  content      json,
  tenant       text NOT NULL,
  subject      text,
  at           timestamptz NOT NULL DEFAULT belay.now(),
  drop_at      timestamptz NOT NULL
);
CREATE INDEX sent_events_by_channel ON belay.sent_events (channel, at);
CREATE INDEX sent_events_by_subject ON belay.sent_events (subject) WHERE subject IS NOT NULL;
CREATE INDEX sent_events_to_drop ON belay.sent_events (drop_at);

-- One for each visit to a `to.wait`, with the event that it was given.
CREATE TABLE belay.waits (
  run_id    text NOT NULL REFERENCES belay.runs ON DELETE CASCADE,
  visit     integer NOT NULL,
  channel   text NOT NULL,
  deadline  timestamptz NOT NULL,
  event_seq bigint,
  PRIMARY KEY (run_id, visit)
);
CREATE INDEX waits_open ON belay.waits (channel, deadline) WHERE event_seq IS NULL;
CREATE INDEX waits_by_event ON belay.waits (event_seq) WHERE event_seq IS NOT NULL;
