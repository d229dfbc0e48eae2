// A claim, from the first photo to the finished repair.
import { defineConfig, file, flow, parallel, type TimedOut } from 'belay-agents';
import { z } from 'zod';
import { cover, damage, intake, settler } from './agents.ts';
import { insurer } from './insurer.ts';
import { closeClaim } from './tools.ts';

const claim = flow({
  name: 'claim',
  inputSchema: z.object({ claimId: z.string(), text: z.string(), files: z.array(file()).optional() }),
  steps: {
    intake,
    assess: parallel({ damage, cover }),
    settler,
    repair: (news: { garage?: string } | TimedOut) => ({ isDone: !('timedOut' in news) }),
    farewell: () => 'The garage has finished, and your claim is closed. Drive safely!',
  },
  start: 'intake',
  routes: {
    intake: ({ output, to }) => to.assess(output),

    assess: ({ output: { damage, cover }, runInput: { claimId }, to }) => {
      if (!damage.ok || !cover.ok) return to.human('The claim could not be assessed.');
      const [{ part, costCents }, { covers, excessCents }] = [damage.output, cover.output];
      if (!covers.includes(part)) return to.human(`The policy does not cover the ${part}. Only a person may say no.`);
      return to.settler({ claimId, part, costCents, excessCents, amountCents: costCents - excessCents });
    },

    settler: async ({ output, runInput: { claimId }, to }) => {
      // The insurer's record says whether it is paid, and not the model.
      const { paidCents } = await insurer.claim(claimId);
      if (paidCents > 0) return to.wait({ event: `repaired:${claimId}`, timeout: '30d', then: 'repair' });
      if (output.outcome === 'reassess') return to.intake('The customer says that another part is damaged.');
      return to.human('The agent has ended with nothing paid.');
    },

    repair: ({ output, runInput: { claimId }, to }) =>
      output.isDone
        ? to.commit([{ action: 'closeClaim', input: { claimId } }], { then: 'farewell' })
        : to.human('No garage has reported a repair in 30 days.'),
  },
  limits: { tokens: 200_000 },
});

export default defineConfig({ flows: [claim], actions: [closeClaim], policy: './policy.yaml' });
