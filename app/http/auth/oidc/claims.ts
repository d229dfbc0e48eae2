import { SSO_PREFIX } from '../../../../policies/people.ts';
import { EVERY_ROLE } from '../../../../policies/permissions.ts';
import type { Caller } from '../../../../src/api/identity.ts';
import { BelayError } from '../../../../src/errors/errors.ts';
import { limits } from '../../../../src/limits.ts';
import type { OidcSettings } from './settings.ts';

export type Claims = Record<string, unknown>;

/** A claim's own name may hold dots, as "https://example.com/roles" does, so the longest name that exists wins. */
export function readClaim(claims: unknown, path: string): unknown {
  if (typeof claims !== 'object' || claims === null) return undefined;
  for (let end = path.length; end > 0; end = path.lastIndexOf('.', end - 1)) {
    const name = path.slice(0, end);
    if (!Object.hasOwn(claims, name)) continue;
    const value = (claims as Claims)[name];
    return end === path.length ? value : readClaim(value, path.slice(end + 1));
  }
  return undefined;
}

/** Turns the claims of a verified token into a caller. */
export function callerOf(
  claims: Claims,
  { nameClaim, rolesClaim, tenantClaim }: Pick<OidcSettings, 'nameClaim' | 'rolesClaim' | 'tenantClaim'>,
): Caller {
  const refuse = (problem: string): BelayError =>
    new BelayError('forbidden', problem, { fix: 'Check the account at the issuer, and the BELAY_OIDC_* settings.' });
  const name = readClaim(claims, nameClaim);
  if (!isName(name) || !isName(SSO_PREFIX + name)) {
    throw refuse(`The issuer gave no usable name in the claim "${nameClaim}".`);
  }
  // Some issuers let people type any address.
  if (nameClaim === 'email' && [false, 'false'].includes(claims.email_verified as boolean)) {
    throw refuse(`The issuer has not verified the address ${name}.`);
  }
  // Whoever may name a group at the issuer must not gain every role by calling it "*".
  const roles = [readClaim(claims, rolesClaim)]
    .flat()
    .filter(isName)
    .filter((role) => role !== EVERY_ROLE);
  // An issuer may know far more people than should get in.
  if (roles.length === 0) throw refuse(`The issuer gave ${name} no role in the claim "${rolesClaim}".`);
  if (roles.length > limits.rolesPerCaller) {
    throw refuse(`The issuer gave ${name} more than ${limits.rolesPerCaller} roles.`);
  }
  const caller = { name: SSO_PREFIX + name, roles: [...new Set(roles)] };
  if (tenantClaim === undefined) return caller;
  // With no tenant a caller reaches them all. Of several, nothing says in which one the roles hold.
  const [tenant, ...others] = [readClaim(claims, tenantClaim)].flat();
  if (others.length > 0) throw refuse(`The issuer gave ${name} several tenants in the claim "${tenantClaim}".`);
  const text = Number.isSafeInteger(tenant) ? String(tenant) : tenant;
  if (!isName(text)) throw refuse(`The issuer gave ${name} no tenant in the claim "${tenantClaim}".`);
  return { ...caller, tenant: text };
}

/** Nothing is clipped or cleaned, which could make two names one. */
function isName(value: unknown): value is string {
  return typeof value === 'string' && value.length <= limits.idChars && /^[^\p{Cc}\p{Cs}]+$/u.test(value);
}
