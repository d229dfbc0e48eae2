-- What "belay mcp login" got from an MCP server's issuer.
CREATE TABLE belay.mcp_logins (
  server         text PRIMARY KEY,
  -- A JWE of the tokens, and of where they are renewed.
  sealed         text NOT NULL,
  -- New with every change of the tokens.
  version        uuid NOT NULL DEFAULT gen_random_uuid(),
  -- Until then, one process alone may spend the refresh token.
  renewing_until timestamptz
);
