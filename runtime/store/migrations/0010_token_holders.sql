-- Whose token it is: the name under which they sign in, or a program's. Null if nobody has said.
ALTER TABLE belay.tokens ADD holder text;
