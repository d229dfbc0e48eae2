import { watchingNow } from '../../../runtime/background/watching.ts';
import { only } from '../../../runtime/store/database/database.ts';
import { outsideFlowName } from '../../../src/record/outside.ts';
import { answers } from '../answers.ts';
import { endpoint } from '../endpoint.ts';

export const callerEndpoints = [
  endpoint({
    name: 'getIdentity',
    route: 'GET /me',
    needs: [],
    summary: 'Read who you are, and what you may do.',
    answer: answers.identity,
    async handle({ runtime: { db, catalog, policy }, caller }) {
      const { now } = only(await db.rows<{ now: Date }>('SELECT belay.now()'));
      const actions = catalog.definitions.filter(({ kind }) => kind === 'action').map(({ name }) => name);
      return {
        ...{
          name: caller.name,
          tenant: caller.tenant,
          agent: caller.agent,
          roles: caller.roles,
          permissions: caller.can,
        },
        ...{
          flows: [...catalog.flows.keys(), ...catalog.outsideAgents.map(outsideFlowName)],
          actions: [...new Set(actions)],
          now: now.toISOString(),
        },
        watching: await watchingNow(db, policy),
      };
    },
  }),
];
