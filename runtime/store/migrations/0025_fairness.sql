-- A run that can move waits here, on its main strand, until the relay admits it to Temporal.
ALTER TABLE belay.strands
  -- Its party: copies of its run's tenant and flow, and 0 for batch work, 1 if a person waits for it, or 2 if it is cancelled.
  ADD tenant      text NOT NULL DEFAULT '',
  ADD flow        text NOT NULL DEFAULT '',
  ADD urgency     smallint NOT NULL DEFAULT 0,
  -- Set while it waits for admission.
  ADD queued_at   timestamptz,
  -- Set from then until a worker claims it.
  ADD admitted_at timestamptz;
UPDATE belay.strands s SET tenant = r.tenant, flow = r.flow
FROM belay.runs r WHERE r.id = s.run_id AND s.name = 'main' AND r.status <> 'completed';

-- In a party, runs that have begun go before those that have not.
CREATE INDEX strands_queued ON belay.strands (tenant, flow, urgency, (epoch = 0), queued_at)
  WHERE state = 'ready' AND queued_at IS NOT NULL;
CREATE INDEX strands_admitted ON belay.strands (admitted_at) WHERE state = 'ready' AND admitted_at IS NOT NULL;

-- A throttle's line goes by turn, and then by arrival. Each waiter's turn follows the last one of its own party, or else the
-- head of the line, so parties alternate.
ALTER TABLE belay.slots ADD party text NOT NULL DEFAULT '', ADD turn bigint NOT NULL DEFAULT 0;

CREATE OR REPLACE FUNCTION belay.take_slot(
  asked belay.slots, concurrency integer, rate integer, max_wait interval, lease interval, may_poll boolean,
  OUT outcome text, OUT slot_id text, OUT back_at timestamptz, OUT now timestamptz, OUT failures integer
) LANGUAGE plpgsql AS $$
DECLARE
  own belay.slots;
  ahead bigint;
  step integer;
BEGIN
  now := belay.lock_throttle(asked.throttle);
  SELECT * INTO own FROM belay.slots WHERE id = asked.id;
  failures := greatest(own.failures, asked.failures);
  own.since := coalesce(own.since, now);
  IF own.seq IS NULL THEN
    -- A party that a person waits for gets four turns for each one of batch work.
    SELECT ROW(tenant, flow, urgency)::text, CASE urgency WHEN 0 THEN 4 ELSE 1 END INTO own.party, step
    FROM belay.strands WHERE run_id = asked.run_id AND name = 'main';
    own.party := coalesce(own.party, '');
    SELECT coalesce(max(s.turn) FILTER (WHERE s.party = own.party), min(s.turn), 0) + coalesce(step, 4) INTO own.turn
    FROM belay.slot_line(asked.throttle, now) s;
  END IF;
  SELECT count(*) INTO ahead FROM belay.slot_line(asked.throttle, now) s
  WHERE s.turn < own.turn OR s.turn = own.turn AND (own.seq IS NULL OR s.seq < own.seq);

  back_at := now;
  IF rate IS NOT NULL THEN
    -- Each call takes the place of the one `rate` calls before it, once that has left the window.
    back_at := greatest(now, (
      SELECT coalesce(s.sent_at, least(s.until, now)) AS counted_from FROM belay.slots s
      WHERE s.throttle = asked.throttle AND s.state IN ('held', 'spent')
      ORDER BY counted_from DESC OFFSET rate - 1 - ahead % rate LIMIT 1
    ) + asked.per) + ahead / rate * asked.per;
  END IF;

  IF back_at > own.since + max_wait AND back_at > now THEN
    outcome := 'refused';
  ELSIF belay.slots_held(asked.throttle, now) + ahead >= concurrency THEN
    outcome := CASE WHEN own.since + max_wait <= now THEN 'refused' WHEN may_poll AND ahead < concurrency THEN 'due' ELSE 'queued' END;
    back_at := CASE outcome WHEN 'queued' THEN own.since + max_wait ELSE now END;
  ELSE
    outcome := CASE WHEN back_at > now THEN 'due' ELSE 'held' END;
  END IF;

  IF outcome IN ('held', 'refused') THEN DELETE FROM belay.slots WHERE id = asked.id; END IF;
  IF outcome = 'refused' THEN RETURN; END IF;
  slot_id := CASE outcome WHEN 'held' THEN gen_random_uuid()::text ELSE asked.id END;
  INSERT INTO belay.slots (id, throttle, run_id, strand, action_id, state, since, until, sent_at, per, failures, party, turn)
  VALUES (
    slot_id, asked.throttle, asked.run_id, asked.strand, asked.action_id, outcome, own.since,
    CASE outcome WHEN 'held' THEN now + lease ELSE back_at END,
    CASE WHEN outcome = 'held' AND asked.action_id IS NULL THEN now END, asked.per, failures, own.party, own.turn
  ) ON CONFLICT (id) DO UPDATE SET state = excluded.state, until = excluded.until;
END $$;

CREATE OR REPLACE FUNCTION belay.call_waiters(throttle text, concurrency integer) RETURNS SETOF belay.slots LANGUAGE plpgsql AS $$
DECLARE
  now timestamptz := belay.lock_throttle($1);
BEGIN
  RETURN QUERY UPDATE belay.slots s SET state = 'due', until = now
    FROM (SELECT * FROM belay.slot_line($1, now) ORDER BY turn, seq LIMIT greatest(0, $2 - belay.slots_held($1, now))) head
    WHERE s.id = head.id AND head.state = 'queued' RETURNING head.*;
END $$;
