-- A guard's reason may quote the snapshot on which it denied a write. `ActionRow` explains the column.
ALTER TABLE belay.actions ADD denied_on json;
