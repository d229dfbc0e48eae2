// The insurer's web application: the chat page, its route, and the address that garages call.
import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { serveStatic } from '@hono/node-server/serve-static';
import { chatHandler } from 'belay-agents/chat';
import type { Client } from 'belay-agents/client';
import { Hono } from 'hono';
import { getCookie, setCookie } from 'hono/cookie';
import { parse } from 'hono/utils/cookie';
import { build } from 'vite';
import { insurer } from './insurer.ts';

/** `outDir`: where the page is built. */
export async function claimsApp(client: Client, outDir: string): Promise<Hono> {
  const root = fileURLToPath(new URL('page', import.meta.url));
  await build({ root, configFile: false, logLevel: 'error', build: { outDir, emptyOutDir: true } });

  const chat = chatHandler({
    client,
    flow: 'claim',
    user(request) {
      const { customer } = parse(request.headers.get('cookie') ?? '');
      return customer ? { id: customer, roles: [] } : undefined;
    },
    start: async ({ id, user }) => ({ input: { claimId: await insurer.openClaim(user.id, id) } }),
  });

  return (
    new Hono()
      .all('/api/chat/*', ({ req }) => chat(req.raw))
      // In the place of a garage's webhook, which would name the claim and be signed.
      .post('/garage/:chat', async (context) => {
        const customer = getCookie(context, 'customer');
        if (!customer) return context.text('Sign in first.', 401);
        const name = `repaired:${await insurer.openClaim(customer, context.req.param('chat'))}`;
        return context.json(await client.events.send({ name, id: name, payload: { garage: 'Northside' } }), 202);
      })
      // In the place of a sign-in: each browser is a customer.
      .use(async (context, next) => {
        if (!getCookie(context, 'customer'))
          setCookie(context, 'customer', `customer-${randomUUID()}`, { httpOnly: true, sameSite: 'Strict' });
        await next();
      })
      .use(serveStatic({ root: outDir }))
  );
}
