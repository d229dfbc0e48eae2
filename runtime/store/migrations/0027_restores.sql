-- This differs after a restart, a failover or a restore from files.
CREATE FUNCTION belay.server() RETURNS text LANGUAGE sql STABLE AS $$
  SELECT extract(epoch FROM pg_postmaster_start_time())::text
$$;
CREATE FUNCTION belay.database() RETURNS oid LANGUAGE sql STABLE AS $$
  SELECT oid FROM pg_database WHERE datname = current_database()
$$;

-- One row. runtime/store/restores/incarnation.ts explains it.
CREATE TABLE belay.incarnation (
  number       integer NOT NULL DEFAULT 1,
  server       text NOT NULL DEFAULT belay.server(),
  database     oid NOT NULL DEFAULT belay.database(),
  -- Equal to the row's xmin, unless the row has been loaded from a dump.
  written_by   xid NOT NULL DEFAULT pg_current_xact_id()::xid,
  began_at     timestamptz NOT NULL DEFAULT '-infinity',
  is_copy      boolean NOT NULL DEFAULT false,
  since        timestamptz NOT NULL DEFAULT now(),
  is_surveyed  boolean NOT NULL DEFAULT true,
  leased_until timestamptz,
  seen_at      timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX one_incarnation ON belay.incarnation ((true));
INSERT INTO belay.incarnation DEFAULT VALUES;

CREATE TABLE belay.restores (
  id          integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  since       timestamptz NOT NULL,
  noticed_at  timestamptz NOT NULL,
  is_declared boolean NOT NULL,
  closed_at   timestamptz
);
CREATE UNIQUE INDEX one_open_restore ON belay.restores ((true)) WHERE closed_at IS NULL;

-- What Temporal knows of a run and the record does not. No foreign key: the run itself may be lost.
CREATE TABLE belay.losses (
  run_id     text NOT NULL,
  -- Tells a loss that has been noted before, also under a restore that is closed.
  mark       text NOT NULL,
  restore_id integer NOT NULL REFERENCES belay.restores,
  kind       text NOT NULL CHECK (kind IN ('attempt', 'progress', 'end', 'gap')),
  attempt    jsonb,
  PRIMARY KEY (run_id, mark)
);
CREATE INDEX lost_attempts ON belay.losses (restore_id) WHERE attempt IS NOT NULL;
CREATE INDEX losses_alike ON belay.losses ((attempt ->> 'alike')) WHERE attempt IS NOT NULL;

-- The incarnation in which the run's own workflow was last compared with the record.
ALTER TABLE belay.runs ADD compared_in integer;
ALTER TABLE belay.actions ADD before_is_lost boolean NOT NULL DEFAULT false;

-- No row until the record, as it is now, has been compared with Temporal.
CREATE VIEW belay.surveyed AS
SELECT number, began_at, since, is_copy FROM belay.incarnation
WHERE is_surveyed AND xmin = written_by AND server = belay.server() AND database = belay.database();

-- PL/pgSQL keeps its plan, and every reading of a run calls this.
CREATE FUNCTION belay.is_in_question(created_at timestamptz, compared_in integer) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN NOT EXISTS (SELECT FROM belay.surveyed WHERE created_at > began_at OR compared_in = number)
    OR EXISTS (SELECT FROM belay.restores WHERE closed_at IS NULL);
END $$;
