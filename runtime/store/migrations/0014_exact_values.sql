-- What users' code gets back of a write, where the plain JSON in "input", "before" and "result" cannot say it.
ALTER TABLE belay.actions
  ADD COLUMN parsed       json,
  ADD COLUMN exact_before text,
  ADD COLUMN exact_result text;
