-- A run's `words` take in those of its writes and messages. The sweeper fills these columns for the runs stored so far.
ALTER TABLE belay.runs
  ADD title         text,
  ADD request_words tsvector;
CREATE INDEX runs_to_index ON belay.runs (seq) WHERE request_words IS NULL;

ALTER TABLE belay.actions
  ADD words   tsvector,
  ADD undo_by text;
CREATE INDEX actions_taken_back ON belay.actions (status, seq) WHERE status IN ('undone', 'undo_failed');

UPDATE belay.actions a SET undo_by = j.data ->> 'by'
FROM belay.journal j
WHERE a.undo_id IS NOT NULL AND j.run_id = a.run_id
  AND j.id = concat_ws('/', a.strand, a.visit, a.turn, a.call, 'action', a.undo_id, 0);

-- The model whose open circuit breaker a parked strand waits for.
ALTER TABLE belay.strands ADD breaker text;
