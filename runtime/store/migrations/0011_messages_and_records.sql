-- A write knows how many of its run's messages had been read, and which records it is judged on. `ActionRow` explains both.
ALTER TABLE belay.actions
  ADD messages_read integer NOT NULL DEFAULT 0,
  ADD records       text[] NOT NULL DEFAULT '{}';

UPDATE belay.actions a
SET messages_read = coalesce((
  SELECT max((j.data ->> 'through')::integer) FROM belay.journal j
  WHERE j.run_id = a.run_id AND j.kind = 'messages-read' AND j.at <= a.created_at
), 0)
FROM belay.runs r WHERE r.id = a.run_id AND r.status = 'running' AND r.messages > 0;

CREATE INDEX actions_holding_records ON belay.actions (seq) WHERE holds_resource;
