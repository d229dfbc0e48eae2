-- Postgres refuses to change or delete a row with no primary key once its table is published, as for change data capture.
ALTER TABLE belay.incarnation REPLICA IDENTITY FULL;
ALTER TABLE belay.sealing REPLICA IDENTITY FULL;
ALTER TABLE belay.fault_matches REPLICA IDENTITY FULL;

-- Its one row outlives a clean stop. A crash, a failover and a restore from a live server's files all empty an unlogged table.
CREATE UNLOGGED TABLE belay.unbroken (is_so boolean PRIMARY KEY DEFAULT true);
INSERT INTO belay.unbroken DEFAULT VALUES;
