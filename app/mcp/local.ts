// How `belay mcp` reaches the Belay on this machine, with a token that can do nothing but an agent's calls.
import { join } from 'node:path';
import { openDatabase } from '../../runtime/store/database/schema.ts';
import { createClient } from '../../src/api/client.ts';
import { attach, findOrStartDev, type Project } from '../local/background.ts';
import { DEV_NAME, type DevAccess, keptToken } from '../local/dev-access.ts';
import type { AgentAccess } from './access.ts';

interface Terms {
  agent?: string;
  /** Default: one that is made for the agent. */
  token?: string;
  progress: (line: string) => void;
}

/** Returns a function that finds Belay, and starts it if it has stopped. Calls at the same time share one search. */
export function localAccess(project: Project, { agent, token, progress }: Terms): () => Promise<AgentAccess> {
  const attached = attach(project);
  let made: { with: string; token: string } | undefined;
  let finding: Promise<AgentAccess> | undefined;
  async function find(): Promise<AgentAccess> {
    await attached;
    const dev = await findOrStartDev(project, progress);
    if (token) return { url: dev.url, token };
    if (made?.with !== dev.token) made = { with: dev.token, token: await agentsToken(dev, project.dataDir, agent) };
    return { url: dev.url, token: made.token };
  }
  return () =>
    (finding ??= find().finally(() => {
      finding = undefined;
    }));
}

/** It acts in the developer's name, with none of their roles. So a client that starts over is the same actor, and `confirm` asks them. */
async function agentsToken(dev: DevAccess, dataDir: string, named: string | undefined): Promise<string> {
  const { agent } = await createClient(dev).tools({ agent: named });
  const file = join(dataDir, `mcp-${encodeURIComponent(agent)}.token`);
  const db = await openDatabase(dev.databaseUrl);
  return keptToken(db, file, { name: DEV_NAME, roles: [], can: ['propose'], agent }).finally(() => db.close());
}
