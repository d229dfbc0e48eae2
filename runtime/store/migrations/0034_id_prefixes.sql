-- Finds runs by the start of their id. The primary key cannot, since most collations do not sort text byte by byte.
CREATE INDEX runs_by_id_prefix ON belay.runs (id COLLATE "C");
