// The routes that open and close a browser's session.
import { type Context, Hono } from 'hono';
import {
  closeSession,
  openSession,
  type SessionOwner,
  sessionCaller,
  spendSignInCode,
} from '../../../runtime/store/access/sessions.ts';
import { type StoredToken, useToken } from '../../../runtime/store/access/tokens.ts';
import { BelayError } from '../../../src/errors/errors.ts';
import { limits } from '../../../src/limits.ts';
import type { Access } from './access.ts';
import { requireActive } from './authenticate.ts';
import { cookie } from './cookies.ts';
import { clientAddress, Failures } from './failures.ts';
import { beginSignOn, CALLBACK_PATH, finishSignOn, pendingSignOn } from './oidc/sign-on.ts';
import { type PageState, signInPage } from './page.ts';
import { returnPath } from './return-path.ts';
import { requireOwnHost, requireOwnPage } from './same-origin.ts';
import { STYLESHEET } from './stylesheet.ts';

const STATUS = { unauthenticated: 401, forbidden: 403, too_large: 413, unavailable: 503 } as const;

export function signInRoutes(access: Access): Hono {
  const { db, log, hosting } = access;
  const issuer = access.issuer?.settings.clientId ? access.issuer : undefined;
  const failures = new Failures();
  const page = (state: PageState): ReturnType<typeof signInPage> => signInPage({ ...state, sso: Boolean(issuer) });

  /** Shows a person the page again, where a program would get problem+json. */
  function refusal(c: Context, next: string, error: unknown): Response | Promise<Response> {
    if (!(error instanceof BelayError && error.code in STATUS)) throw error;
    const status = STATUS[error.code as keyof typeof STATUS];
    if (status === 401) c.header('www-authenticate', 'Bearer');
    log.info({ address: clientAddress(hosting, c), reason: error.message }, 'A sign-in failed');
    return c.html(page({ next, problem: error.message, tokenRefused: c.req.method === 'POST' }), status);
  }

  async function signIn(c: Context, next: string, prove: () => Promise<SessionOwner>): Promise<Response> {
    const attempt = failures.admit(clientAddress(hosting, c), performance.now());
    if (!attempt) {
      const problem = 'Too many sign-ins have failed. Wait a minute, then try again.';
      return c.html(page({ next, problem }), 429, { 'retry-after': '60' });
    }
    try {
      const owner = await prove();
      attempt.forgive();
      const session = cookie(hosting, c, 'session');
      if (session.value) await closeSession(db, session.value);
      session.set(await openSession(db, owner), limits.sessionMs);
      log.info({ address: clientAddress(hosting, c), name: owner.name, tenant: owner.tenant }, 'Signed in');
      return c.redirect(next, 303);
    } catch (error) {
      return refusal(c, next, error);
    }
  }

  const app = new Hono();
  for (const path of ['/sign-in/*', '/sign-out']) {
    app.use(path, (c, next) => {
      requireOwnHost(hosting, c);
      requireOwnPage(hosting, c);
      return next();
    });
  }

  app.get('/sign-in', (c) =>
    c.html(page({ next: returnPath(c.req.query('next')), signedOut: c.req.query('signed-out') !== undefined })),
  );
  app.get('/sign-in/style.css', (c) => c.body(STYLESHEET, 200, { 'content-type': 'text/css; charset=utf-8' }));
  app.post('/sign-in', (c) =>
    signIn(c, returnPath(c.req.query('next')), async () => {
      const token = (await readForm(c)).get('token')?.trim() ?? '';
      return ownerOf(await useToken(db, { token }));
    }),
  );

  app.get('/sign-in/link', async (c) => {
    // A program that only looks at the link must not spend it.
    if (c.req.method === 'HEAD') return c.body(null);
    const tokenId = await spendSignInCode(db, c.req.query('code') ?? '');
    const secret = cookie(hosting, c, 'session').value;
    if (!tokenId && secret && (await sessionCaller(db, secret))) return c.redirect('/', 303);
    return signIn(c, '/', async () => {
      if (tokenId) return ownerOf(await useToken(db, { id: tokenId }));
      throw new BelayError(
        'unauthenticated',
        'This link has been used or has expired. Run "belay sign-in" for another.',
      );
    });
  });

  if (issuer) {
    app.get('/sign-in/sso', (c) => {
      const next = returnPath(c.req.query('next'));
      return beginSignOn(issuer, hosting, c, next).catch((error: unknown) => refusal(c, next, error));
    });
    app.get(CALLBACK_PATH, (c) =>
      signIn(c, returnPath(pendingSignOn(hosting, c)?.next), () => finishSignOn(issuer, hosting, c)),
    );
  }

  app.post('/sign-out', async (c) => {
    const session = cookie(hosting, c, 'session');
    if (session.value) await closeSession(db, session.value);
    session.clear();
    return c.redirect('/sign-in?signed-out', 303);
  });
  return app;
}

function ownerOf(token: StoredToken | undefined): SessionOwner {
  const { id, name, tenant } = requireActive(token);
  return { name, tenant: tenant ?? undefined, tokenId: id };
}

async function readForm(c: Context): Promise<URLSearchParams> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of (c.req.raw.body ?? []) as AsyncIterable<Uint8Array>) {
    bytes += chunk.length;
    if (bytes > limits.signInBytes) {
      // The rest is unread, and must not be taken for the next request.
      c.header('connection', 'close');
      throw new BelayError('too_large', `That is too long to be a token: the limit is ${limits.signInBytes} bytes.`);
    }
    chunks.push(chunk);
  }
  return new URLSearchParams(Buffer.concat(chunks).toString());
}
