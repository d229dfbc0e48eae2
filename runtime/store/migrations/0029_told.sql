-- Of an outside agent's call: its caller was answered before it had ended, and when it was later given the outcome.
ALTER TABLE belay.runs ADD left_waiting boolean NOT NULL DEFAULT false, ADD told_at timestamptz;
