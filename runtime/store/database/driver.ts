import { createRequire } from 'node:module';
import type pg from 'pg';

const require = createRequire(import.meta.url);
let loaded: typeof pg | undefined;

/** Loaded at its first use, since a quick test imports the gate and opens no database. */
export function driver(): typeof pg {
  loaded ??= require('pg') as typeof pg;
  return loaded;
}

let utils: { prepareValue(value: unknown): string | Buffer | null } | undefined;

/** A parameter as the driver would send it. */
export function prepareValue(value: unknown): string | Buffer | null {
  utils ??= require('pg/lib/utils.js') as NonNullable<typeof utils>;
  return utils.prepareValue(value);
}
