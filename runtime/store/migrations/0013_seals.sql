-- What the hashes that outlive a run are sealed with. seals.ts explains it. There is one row.
CREATE TABLE belay.sealing (
  salt         text NOT NULL,
  -- Tells whether a process has the secret, once one has started with it. The secret itself is never stored.
  secret_check text
);
CREATE UNIQUE INDEX one_sealing ON belay.sealing ((true));
INSERT INTO belay.sealing (salt) VALUES (gen_random_uuid());

-- Passes sealed forms through. A process without the secret would not find what was sealed with it, and would write again.
CREATE FUNCTION belay.sealed(forms text[], secret_check text) RETURNS text[] LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF EXISTS (SELECT FROM belay.sealing s WHERE s.secret_check <> $2) THEN
    RAISE 'BELAY_SECRET is missing or wrong in this process. Restart it with the one that the others have.'
      USING ERRCODE = 'operator_intervention';
  END IF;
  RETURN forms;
END $$;

-- The hashes of requests and inputs that are stored so far may be of a person's address, and nothing tells which. They go.
UPDATE belay.reservations
SET slot = 's:' || encode(sha256(convert_to(salt || slot, 'UTF8')), 'hex'), input_hash = NULL
FROM belay.sealing WHERE outlived;

ALTER TABLE belay.removed_runs
  ALTER id_hash TYPE text USING encode(id_hash, 'hex'),
  DROP request_hash,
  ADD input_hash text;
UPDATE belay.removed_runs SET id_hash = 's:' || encode(sha256(convert_to(salt || id_hash, 'UTF8')), 'hex') FROM belay.sealing;

CREATE INDEX reservations_to_seal ON belay.reservations (slot) WHERE starts_with(slot, 's:');
CREATE INDEX removed_runs_to_seal ON belay.removed_runs (id_hash) WHERE starts_with(id_hash, 's:');

-- The key of a request about a subject is a hash of that subject, so the row has to go when the subject is erased.
ALTER TABLE belay.requests ADD subject text;
CREATE INDEX requests_by_subject ON belay.requests (subject) WHERE subject IS NOT NULL;
DELETE FROM belay.requests
WHERE answer -> 'erased' IS NOT NULL OR (answer -> 'skipped' IS NOT NULL AND run_ids = '{}');
