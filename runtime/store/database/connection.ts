// What DATABASE_URL means to the driver, and what to say when it leads to no connection.
import type pg from 'pg';
import { describeError } from '../../../src/errors/errors.ts';
import { driver } from './driver.ts';

/** Where libpq reads `sslrootcert=system` as "the usual CAs, and check the name", the driver would open a file. */
export function driverUrl(url: string): string {
  const [, address, query] = /^([^?]*)\?(.*)$/s.exec(url) ?? [];
  const parameters = query?.split('&') ?? [];
  if (!parameters.includes('sslrootcert=system')) return url;
  const others = parameters.filter((parameter) => !/^ssl(rootcert|mode)=/.test(parameter));
  return `${address}?${[...others, 'sslmode=verify-full'].join('&')}`;
}

/**
 * The driver parses the URL and reads its files in a constructor, which the pool also calls where a throw would end the
 * process. This client fails when it connects instead. The pool calls it with `new`, so it cannot be an arrow function.
 */
export function newClient(config: pg.ClientConfig): pg.Client {
  try {
    return new (driver().Client)(config);
  } catch (error) {
    const connect = (done?: (error: unknown) => void): unknown =>
      done ? process.nextTick(done, error) : Promise.reject(error);
    return Object.assign(new (driver().Client)(), { connect });
  }
}

const SET_CA = "Download your provider's CA certificate, in PEM, and add sslrootcert=<its path> to DATABASE_URL.";
const SET_PAIR = 'Set sslcert and sslkey in DATABASE_URL to a certificate that the server trusts, and its key, in PEM.';

/** Each sign is matched against an error's code and text. */
const CAUSES: [sign: RegExp, problem: string, fix: string][] = [
  [
    /^ERR_INVALID_URL|URI malformed/,
    'DATABASE_URL is not a valid URL',
    'Write it as postgres://user:password@host:5432/database, and percent-encode any / ? # or % in the password.',
  ],
  [
    /^E[A-Z]+ .*, (?:open '|read$)/,
    'A file that DATABASE_URL names cannot be read',
    'Check sslrootcert, sslcert and sslkey. Each is the path of a file on this machine, and "~" is not expanded.',
  ],
  [/verify-ca requires/, 'DATABASE_URL has sslmode=verify-ca, and names no CA', SET_CA],
  [
    /SELF_SIGNED_CERT|UNABLE_TO_(?:VERIFY_LEAF|GET_ISSUER)|CERT_SIGNATURE_FAILURE/,
    'Postgres has a certificate that no trusted CA has signed',
    `${SET_CA} Unlike psql, Belay checks the certificate under sslmode=require too. sslmode=no-verify encrypts with no check.`,
  ],
  [
    /ALTNAME_INVALID/,
    'Postgres has a certificate for another name',
    'Use a host name that is in the certificate. To check only the CA in sslrootcert, add uselibpqcompat=true&sslmode=verify-ca to DATABASE_URL.',
  ],
  [
    /CERT_HAS_EXPIRED|CERT_NOT_YET_VALID/,
    'Postgres has a certificate that is not valid at this time',
    "Renew it or the CA in sslrootcert, or check this machine's clock.",
  ],
  [
    /does not support SSL/,
    'Postgres does not offer TLS',
    'Turn it on at the server, or set sslmode=disable in DATABASE_URL. Belay never falls back to plain text, even under sslmode=prefer.',
  ],
  [/^ERR_OSSL/, 'The client certificate for Postgres, or its key, cannot be used', SET_PAIR],
  [
    /valid client certificate|ALERT_(?:CERTIFICATE|BAD_CERTIFICATE|UNKNOWN_CA)/,
    'Postgres asks for a client certificate that it trusts',
    SET_PAIR,
  ],
  [
    /no encryption|SSL off|(?:SSL|TLS)(?: connection)?(?: is)? required|connection is insecure/i,
    'Postgres refuses this connection, which has no TLS',
    'Add sslmode=verify-full to DATABASE_URL. If it is still refused, let this address in at the server.',
  ],
];

/** SQLSTATE classes for connections and logging in. Other errors of a server may quote users' data, which could say anything. */
const AT_LOGIN = /^(08|28)/;

/** Undefined unless the cause lies in the URL or in TLS, where waiting will not help. */
export function connectionProblem(error: unknown): { message: string; fix: string } | undefined {
  const { code = '' } = (error ?? {}) as { code?: string };
  if (error instanceof driver().DatabaseError && !AT_LOGIN.test(code)) return undefined;
  const text = describeError(error);
  const found = CAUSES.find(([sign]) => sign.test(`${code} ${text}`.trim()));
  return found && { message: `${found[1]}: ${text}`, fix: found[2] };
}
