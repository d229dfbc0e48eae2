-- The one tenant that a caller is bound to. Null for a caller of the whole deployment.
ALTER TABLE belay.tokens ADD tenant text CHECK (tenant <> '');
ALTER TABLE belay.sessions ADD tenant text CHECK (tenant <> '');

-- A copy of its run's, for the queue.
ALTER TABLE belay.reviews ADD tenant text NOT NULL DEFAULT '';
UPDATE belay.reviews v SET tenant = r.tenant FROM belay.runs r WHERE r.id = v.run_id AND r.tenant <> '';

-- A deployment without tenants pays nothing for these.
CREATE INDEX runs_by_tenant ON belay.runs (tenant, seq) WHERE tenant <> '';
CREATE INDEX reviews_by_tenant ON belay.reviews (tenant, status, seq) WHERE tenant <> '';
