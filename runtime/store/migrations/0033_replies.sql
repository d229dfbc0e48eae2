-- A recording's replies, and those that the drill's runs have learnt. They go when the drill has ended.
CREATE TABLE belay.drill_replies (
  drill_id uuid NOT NULL REFERENCES belay.drills ON DELETE CASCADE,
  scope    text NOT NULL,
  key      text NOT NULL,
  reply    json NOT NULL,
  PRIMARY KEY (drill_id, scope, key)
);

-- What came of each request of such a run. The journal cannot tell, since it holds a reply as faults have left it.
CREATE TABLE belay.reply_uses (
  run_id text NOT NULL REFERENCES belay.runs ON DELETE CASCADE,
  seq    bigint GENERATED ALWAYS AS IDENTITY,
  status text NOT NULL CHECK (status IN ('replayed', 'asked', 'missing')),
  input  json NOT NULL,
  output json,
  PRIMARY KEY (run_id, seq)
);
