-- Both are hashes, and are set only on the run of an outside agent's call. Equal calls of one actor have one `call_hash`.
ALTER TABLE belay.runs ADD conversation text, ADD call_hash text;
CREATE INDEX runs_of_conversation ON belay.runs (conversation, seq) WHERE conversation IS NOT NULL;
CREATE INDEX runs_of_call ON belay.runs (call_hash, closed_at) WHERE call_hash IS NOT NULL;
CREATE INDEX overruled_calls ON belay.runs ((actor ->> 'id'), closed_at) WHERE overruled AND call_hash IS NOT NULL;

-- The one allow-list under which a token may call tools and actions.
ALTER TABLE belay.tokens ADD agent text;
