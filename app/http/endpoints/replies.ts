import { z } from 'zod';
import { readerOf, requireOwnDrill, requirePermission } from '../../../policies/access.ts';
import { requireDrillsAllowed } from '../../../runtime/runs/drill-workers.ts';
import { getDrill, isArmed } from '../../../runtime/store/runs/drills.ts';
import { readableRun } from '../../../runtime/store/runs/listings.ts';
import { addReplies, usesOf } from '../../../runtime/store/runs/replies.ts';
import { BelayError } from '../../../src/errors/errors.ts';
import { limits } from '../../../src/limits.ts';
import { answerSchema, exchangeSchema, questionSchema, USE_STATUSES } from '../../../src/replies/format.ts';
import { fingerprint } from '../../../src/values/json.ts';
import { endpoint } from '../endpoint.ts';
import { shown } from './showing.ts';

const scope = z.string().min(1).max(limits.idChars);

export const trialReplies = z
  .strictObject({
    scope,
    mayAsk: z.boolean(),
    values: z.record(z.string(), z.union([z.string(), z.number()])),
    idFields: z.array(z.string()).optional(),
  })
  .optional()
  .describe("Its models are answered from the drill's replies of this scope.");

export const replyEndpoints = [
  endpoint({
    name: 'addDrillReplies',
    route: 'POST /drills/:id/replies',
    needs: ['drill'],
    summary: "Give a drill recorded replies, which answer its runs in their models' place until it ends.",
    body: z.strictObject({ scope, items: z.array(exchangeSchema) }),
    answer: z.strictObject({}),
    async handle({ runtime: { db }, caller, id, body }) {
      requirePermission(caller, 'drill', 'give a drill its replies');
      requireOwnDrill(caller, await getDrill(db, id), 'give a drill its replies');
      if (!(await isArmed(db, id))) throw new BelayError('drill_ended', `Drill ${id} is over.`);
      // Whoever writes the replies speaks for the verifiers too.
      if (body.items.length > 0) await requireDrillsAllowed(db, 'replay a recording');
      await addReplies(db, id, body.scope, body.items);
      return {};
    },
  }),
  endpoint({
    name: 'listReplyUses',
    route: 'GET /runs/:id/recording',
    needs: ['drill'],
    summary: "List which of a drill run's requests to models were replayed, asked or missing, with the new replies.",
    answer: z.strictObject({
      items: z.array(
        z.strictObject({ status: z.enum(USE_STATUSES), input: questionSchema, output: answerSchema.optional() }),
      ),
    }),
    async handle(call) {
      const { runtime, caller, id } = call;
      requirePermission(caller, 'drill', 'record replies');
      await readableRun(runtime.db, readerOf(caller), id);
      const items = await usesOf(runtime.db, id);
      // A masked reply would replay as something that the model never said.
      const said = {
        output: items.map(({ output }) =>
          output && 'parts' in output ? output.parts : output && 'error' in output && output.message,
        ),
      };
      if (fingerprint(await shown(call, id, said)) === fingerprint(said)) return { items };
      throw new BelayError('forbidden', `A reply in run ${id} repeats a value that is hidden from you.`, {
        fix: "Record with a token whose roles may see what the run's actor may.",
      });
    },
  }),
];
