import { REDACTED } from '../../values/secrets.ts';

const SHORTEST_SECRET = 8;

/** Errors reach models and the journal, and servers quote the credentials that they refuse. */
export function withoutSecrets(secrets: string[], text: string): string {
  return secrets
    .flatMap((value) => [value, value.replace(/^\w+ /, '')])
    .filter(({ length }) => length >= SHORTEST_SECRET)
    .reduce((rest, secret) => rest.replaceAll(secret, REDACTED), text);
}
