import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readAccessSettings } from '../../../../app/http/auth/access.ts';
import { Failures } from '../../../../app/http/auth/failures.ts';
import { callerOf } from '../../../../app/http/auth/oidc/claims.ts';
import { returnPath } from '../../../../app/http/auth/return-path.ts';

test.each([
  ['/reviews/7?tab=plan#top', '/reviews/7?tab=plan#top'],
  ['/runs?q=größe 1', '/runs?q=gr%C3%B6%C3%9Fe%201'],
  ...[undefined, '', 'runs', 'https://other.example', '//other.example', '/\\other.example', '/\t/other.example']
    .concat('/.//other.example', '//', '/sign-out', '/sign-in/sso', `/${'x'.repeat(2000)}`)
    .map((asked) => [asked, '/']),
])('after sign-in, the return path is one of ours (%#)', (asked, path) => {
  expect(returnPath(asked)).toBe(path);
});

test('no return path leaves the origin, or breaks a header', () => {
  const piece = fc.constantFrom('/', '\\', '.', '..', '%2e', '%2f', '\t', '\r\n', '@', ':', '?', '#', 'é', 'a.example');
  const property = fc.property(fc.array(piece, { maxLength: 8 }), (pieces) => {
    const path = returnPath(`/${pieces.join('')}`);
    expect(new URL(path, 'https://ours.example').origin).toBe('https://ours.example');
    expect(path).toMatch(/^[!-~]+$/);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test('an address that has failed too often is admitted again after a minute', () => {
  const failures = new Failures();
  for (let count = 0; count < 50; count++) failures.admit('a', 0).forgive();
  expect(Array.from({ length: 30 }, () => failures.admit('a', 0)).filter(Boolean)).toHaveLength(20);
  expect(failures.admit('a', 59_999)).toBeUndefined();
  expect(failures.admit('a', 60_000)).toBeDefined();
});

test.each([
  ['roles', { roles: ['a', '*', 'a', 7, '', 'x\0', 'Team B'] }, ['a', 'Team B']],
  ['roles', { roles: 'Team B' }, ['Team B']],
  ['realm_access.roles', { realm_access: { roles: ['a'] } }, ['a']],
  ['https://example.com/roles', { 'https://example.com/roles': ['a'] }, ['a']],
  ['resource_access.belay.app.roles', { resource_access: { 'belay.app': { roles: ['a'] } } }, ['a']],
])('roles are read from %s', (rolesClaim, claims, roles) => {
  expect(callerOf({ sub: 'dev', ...claims }, { nameClaim: 'sub', rolesClaim })).toEqual({ name: 'sso:dev', roles });
});

test.each([
  [{ email: undefined }, 'no usable name'],
  [{ email: 'a\0@example.com' }, 'no usable name'],
  [{ email: 'a'.repeat(197) }, 'no usable name'],
  [{ email_verified: false }, 'not verified'],
  [{ email_verified: 'false' }, 'not verified'],
  [{ roles: '*' }, 'no role'],
  [{ roles: Array.from({ length: 501 }, (_, index) => `r${index}`) }, 'more than 500'],
])('claims that name nobody safely are refused (%#)', (claims, reason) => {
  const settings = { nameClaim: 'email', rolesClaim: 'roles' };
  expect(() => callerOf({ email: 'a@example.com', roles: ['a'], ...claims }, settings)).toThrow(reason);
});

describe('a tenant claim', () => {
  const bound = (org) =>
    callerOf({ sub: 'a', roles: ['a'], org }, { nameClaim: 'sub', rolesClaim: 'roles', tenantClaim: 'org' });

  test('binds to the one tenant that it names', () => {
    expect(['acme', ['acme'], 42].map((org) => bound(org).tenant)).toEqual(['acme', 'acme', '42']);
  });

  test.each([[undefined], [null], [''], [[]], [{}], [true], [['acme', 'globex']]])('of %j lets nobody in', (org) => {
    expect(() => bound(org)).toThrow(/(no tenant|several tenants) in the claim "org"/);
  });
});

const ISSUER = { BELAY_OIDC_ISSUER: 'https://id.example.com' };
test.each([
  [{ BELAY_PUBLIC_URL: 'belay.example.com' }, 'BELAY_PUBLIC_URL is not'],
  [{ BELAY_PUBLIC_URL: 'https://example.com/belay' }, 'BELAY_PUBLIC_URL is not'],
  [{ BELAY_OIDC_CLIENT_ID: 'a' }, 'BELAY_OIDC_ISSUER is not set'],
  [{ BELAY_OIDC_ISSUER: 'http://id.example.com', BELAY_OIDC_AUDIENCE: 'a' }, 'not an https URL'],
  [{ BELAY_OIDC_ISSUER: 'https://login.microsoftonline.com/common/v2.0' }, 'no one tenant'],
  [ISSUER, 'nothing uses it'],
  [{ ...ISSUER, BELAY_OIDC_AUDIENCE: 'a', BELAY_OIDC_CLIENT_SECRET: 'b' }, 'without a client'],
  [{ ...ISSUER, BELAY_OIDC_ROLE_CLAIM: 'groups' }, 'BELAY_OIDC_ROLE_CLAIM is not a setting'],
])('the settings %j are refused', (env, reason) => {
  expect(() => readAccessSettings(env)).toThrow(reason);
});
