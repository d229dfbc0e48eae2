// The authorization-code flow. What it must remember stays in the browser, so any API process can finish it.
import type { Context } from 'hono';
import * as oidc from 'openid-client';
import { newSecret } from '../../../../runtime/store/access/tokens.ts';
import type { Caller } from '../../../../src/api/identity.ts';
import { BelayError, describeError } from '../../../../src/errors/errors.ts';
import { limits } from '../../../../src/limits.ts';
import { clip } from '../../../../src/values/text.ts';
import { cookie } from '../cookies.ts';
import { type Hosting, ownOrigin } from '../same-origin.ts';
import { callerOf, readClaim } from './claims.ts';
import { type Issuer, refusesClient } from './issuer.ts';

export const CALLBACK_PATH = '/sign-in/callback';
/** Keycloak gives these to every account, so they must not let one in. */
const EVERYONES_ROLE = /^(default-roles-.*|offline_access|uma_authorization)$/;

type Pending = Record<'state' | 'nonce' | 'verifier' | 'next', string>;

export async function beginSignOn(issuer: Issuer, hosting: Hosting, c: Context, next: string): Promise<Response> {
  const [state, nonce, verifier] = [newSecret(), newSecret(), newSecret()];
  const url = oidc.buildAuthorizationUrl(await issuer.client(), {
    redirect_uri: new URL(CALLBACK_PATH, ownOrigin(hosting, c)).href,
    scope: issuer.settings.scopes,
    code_challenge: await oidc.calculatePKCECodeChallenge(verifier),
    code_challenge_method: 'S256',
    state,
    nonce,
  });
  const pending = [state, nonce, verifier, Buffer.from(next).toString('base64url')].join('.');
  cookie(hosting, c, 'sso').set(pending, limits.signOnMs);
  return c.redirect(url, 303);
}

export function pendingSignOn(hosting: Hosting, c: Context): Pending | undefined {
  const [state, nonce, verifier, next] = cookie(hosting, c, 'sso').value?.split('.') ?? [];
  if (!state || !nonce || !verifier || !next) return undefined;
  return { state, nonce, verifier, next: Buffer.from(next, 'base64url').toString() };
}

export async function finishSignOn(issuer: Issuer, hosting: Hosting, c: Context): Promise<Caller> {
  const pending = pendingSignOn(hosting, c);
  if (!pending || pending.state !== c.req.query('state')) {
    throw new BelayError('unauthenticated', 'This sign-in took too long, or began in another window. Start again.');
  }
  cookie(hosting, c, 'sso').clear();
  const { settings } = issuer;
  const client = await issuer.client();
  const explain = (error: unknown): never => {
    throw isOutage(error) ? issuer.unavailable(error) : refusal(error);
  };

  const callback = new URL(CALLBACK_PATH + new URL(c.req.url).search, ownOrigin(hosting, c));
  const checks = { expectedState: pending.state, expectedNonce: pending.nonce, pkceCodeVerifier: pending.verifier };
  const tokens = await issuer
    .asClient((asking) => oidc.authorizationCodeGrant(asking, callback, checks))
    .catch((error: unknown) => (refusesClient(error) ? Promise.reject(clientRefused()) : explain(error)));
  const claims = await issuer.verify(tokens.id_token ?? '', client.clientMetadata().client_id);

  // Many issuers keep the ID token small, and tell the rest on request.
  const lacksClaims = [settings.nameClaim, settings.rolesClaim, settings.tenantClaim].some(
    (path) => path && readClaim(claims, path) === undefined,
  );
  const more =
    lacksClaims && client.serverMetadata().userinfo_endpoint
      ? await oidc.fetchUserInfo(client, tokens.access_token, claims.sub ?? '').catch(explain)
      : {};
  const told = { ...more, ...claims };
  const roles = readClaim(told, settings.rolesClaim) ?? (await rolesIn(tokens.access_token, issuer, claims.sub));
  return callerOf({ ...told, [settings.rolesClaim]: roles }, settings);
}

/** By default, Keycloak puts roles nowhere else. The token's audience is some other service, but `azp` names its client. */
async function rolesIn(accessToken: string, issuer: Issuer, subject?: string): Promise<unknown[]> {
  const { clientId, rolesClaim } = issuer.settings;
  const claims = await issuer.verify(accessToken, null).catch((error: BelayError) => {
    // Most issuers' access tokens are not meant to be read.
    if (error.code !== 'unauthenticated') throw error;
  });
  if (!claims || claims.sub !== subject || claims.azp !== clientId) return [];
  return [readClaim(claims, rolesClaim)].flat().filter((role) => !EVERYONES_ROLE.test(String(role)));
}

function clientRefused(): BelayError {
  return new BelayError('unauthenticated', "Single sign-on failed: the issuer refused Belay's client id or secret.", {
    fix: 'Check BELAY_OIDC_CLIENT_ID and BELAY_OIDC_CLIENT_SECRET.',
  });
}

function isOutage(error: unknown): boolean {
  const { code, cause } = error as { code?: string; cause?: unknown };
  const isNetworkError = error instanceof TypeError && code === undefined;
  return isNetworkError || code === 'OAUTH_TIMEOUT' || (cause instanceof Response && cause.status >= 500);
}

function refusal(error: unknown): BelayError {
  const isAnswer = error instanceof oidc.AuthorizationResponseError || error instanceof oidc.ResponseBodyError;
  const said = isAnswer && [error.error, error.error_description].filter(Boolean).join(', ');
  return new BelayError('unauthenticated', `Single sign-on failed: ${clip(describeError(said || error), 200)}`);
}
