-- A branch reads its own entries, and those of the main strand, without passing over those of a thousand others.
CREATE INDEX journal_by_strand ON belay.journal (run_id, strand text_pattern_ops, seq);
