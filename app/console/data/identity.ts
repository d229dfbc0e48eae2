import { assigneeRole } from '../../../src/api/person.ts';
import type { Identity } from '../../../src/api/resources.ts';
import { shownTo } from '../../../src/api/shown-to.ts';
import { isOutside } from '../../../src/record/outside.ts';
import { SECOND_MS } from '../../../src/time/duration.ts';
import { connection, get, viewer } from './api.ts';
import { Store, useStore } from './store.ts';

export const identity = new Store<Identity | undefined>(undefined);

/** Deadlines run on the server's clock, and this computer's may be wrong. */
const serverNowMs = new Store(Date.now());
let aheadMs = 0;

function tick(): void {
  serverNowMs.set(Date.now() + aheadMs);
}
setInterval(tick, SECOND_MS);

/** A tab that is out of sight asks the server nothing, so the others tell it who has come or gone. */
const otherTabs = new BroadcastChannel('belay');
otherTabs.addEventListener('message', ({ data }) => {
  if (data === 'signed-out') connection.set('signed-out');
  else if (viewer.value && data !== viewer.value) startAfresh();
  else if (connection.value === 'signed-out') void readIdentity();
});
// The Back button can bring a page back whole, long after its viewer has left.
addEventListener('pageshow', ({ persisted }) => {
  if (!persisted) return;
  document.body.replaceChildren();
  location.reload();
});
connection.subscribe((state) => {
  if (state === 'signed-out') document.title = 'Belay';
});

export function announceSignOut(): void {
  otherTabs.postMessage('signed-out');
}

/** Only a new page is sure to hold nothing of the last person's. Their address goes too, since it may hold a search. */
function startAfresh(): void {
  document.body.replaceChildren();
  location.replace('/');
}

/** A failure shows in `connection`. */
export async function readIdentity(): Promise<void> {
  const me = await get<Identity>('/me').catch(() => {});
  if (!me) return;
  if (viewer.value && viewer.value !== shownTo(me)) return startAfresh();
  if (!viewer.value) otherTabs.postMessage(shownTo(me));
  viewer.set(shownTo(me));
  aheadMs = Date.parse(me.now) - Date.now();
  tick();
  identity.set(me);
}

/** Pages are shown only once it has been read. */
export function useMe(): Identity {
  return useStore(identity) as Identity;
}

/** Renders again every second, so it belongs in small components. */
export function useNowMs(): number {
  return useStore(serverNowMs);
}

export function nameFor(me: Identity, name: string): string {
  return name === me.name ? 'you' : name;
}

export function holdsRole({ name, roles }: Identity, role: string): boolean {
  return role === 'public' || role === assigneeRole(name) || roles.includes(role) || roles.includes('*');
}

/** A config may hold flows, the allow-lists of outside agents, or both. */
export function kindsOf({ flows }: Identity): { hasFlows: boolean; hasOutsideAgents: boolean } {
  const outside = flows.filter((flow) => isOutside({ flow }));
  return { hasFlows: outside.length < flows.length, hasOutsideAgents: outside.length > 0 };
}
