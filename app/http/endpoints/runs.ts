import { z } from 'zod';
import { readerOf } from '../../../policies/access.ts';
import { writesOfRun } from '../../../runtime/runs/asked-writes.ts';
import { cancelRun } from '../../../runtime/runs/cancel.ts';
import { whyStill } from '../../../runtime/runs/causes.ts';
import { readableFile } from '../../../runtime/runs/files.ts';
import { readWhenIdle } from '../../../runtime/runs/idle.ts';
import { found } from '../../../runtime/runs/search.ts';
import { sendMessage } from '../../../runtime/runs/send-message.ts';
import { startRun } from '../../../runtime/runs/start.ts';
import { runSummary, runView, traceView } from '../../../runtime/runs/views.ts';
import { readTrace } from '../../../runtime/store/runs/journal.ts';
import { type DetailedRun, listRuns, readableRun } from '../../../runtime/store/runs/listings.ts';
import { spendingOfRun, spendingOfRuns } from '../../../runtime/store/runs/usage.ts';
import { actionsOfRun } from '../../../runtime/store/writes/ledger.ts';
import type { Run } from '../../../src/api/resources.ts';
import { PDF } from '../../../src/files/content.ts';
import { fingerprint } from '../../../src/values/json.ts';
import { cleanText } from '../../../src/values/text.ts';
import { answers } from '../answers.ts';
import { type Call, endpoint } from '../endpoint.ts';
import { callersTrace } from '../observe.ts';
import { streamReplies } from '../reply-stream.ts';
import { bodies, queries } from '../requests.ts';
import { streamRun } from '../streams.ts';
import { shown, shownPage } from './showing.ts';

/** With an id made from the key, a repeat finds the first even if its answer was never stored. */
export function idFromKey({ caller, idempotencyKey }: Call): string | undefined {
  return idempotencyKey && fingerprint([caller.name, idempotencyKey]).replace(/[-_]/g, '').slice(0, 32);
}

async function readRun(call: Call, waitMs = 0): Promise<Run> {
  const { runtime, caller, id, poller } = call;
  const read = (): Promise<DetailedRun> => readableRun(runtime.db, readerOf(caller), id);
  const run = await (waitMs > 0 ? readWhenIdle(runtime, { id, waitMs, signal: poller.stopping }, read) : read());
  const ledger = actionsOfRun(runtime.db, id);
  const [actions, writes, spending, why] = await Promise.all([
    ledger,
    writesOfRun(runtime, run, ledger),
    spendingOfRun(runtime.db, id),
    ledger.then((rows) => whyStill(runtime.db, readerOf(caller), run, rows)),
  ]);
  return shown(call, id, { ...runView({ ...run, ...spending }, actions, writes), why });
}

export const runEndpoints = [
  endpoint({
    name: 'startRun',
    route: 'POST /runs',
    needs: ['start'],
    summary: 'Start a run. The same id and body again answer 200 with the first run.',
    body: bodies.start,
    takesFiles: true,
    answer: answers.runState,
    status: 201,
    async handle(call) {
      const request = { id: idFromKey(call), ...call.body, traceContext: callersTrace(call.context) };
      const { created, ...run } = await startRun(call.runtime, call.caller, request);
      return created ? run : Response.json(run);
    },
  }),
  endpoint({
    name: 'listRuns',
    route: 'GET /runs',
    needs: ['reader'],
    summary: 'List runs, newest first.',
    query: queries.runs,
    answer: answers.runPage,
    handle: (call) =>
      shownPage(call, {
        async read(query) {
          const runs = await found(call, query, (page) => listRuns(call.runtime.db, readerOf(call.caller), page));
          const ids = runs.map(({ id }) => id);
          const spending = await spendingOfRuns(call.runtime.db, ids);
          return runs.map((run) => ({ ...run, ...spending.get(run.id) }));
        },
        view: runSummary,
        runIdOf: ({ id }) => id,
      }),
  }),
  endpoint({
    name: 'getRun',
    route: 'GET /runs/:id',
    needs: ['reader'],
    summary: 'Read a run, with its writes.',
    query: queries.run,
    answer: answers.run,
    handle: (call) => readRun(call, call.query.waitMs),
  }),
  endpoint({
    name: 'getTrace',
    route: 'GET /runs/:id/trace',
    needs: ['reader'],
    summary: "List a run's journal, oldest first.",
    query: queries.trace,
    answer: answers.tracePage,
    async handle(call) {
      const {
        runtime: { db },
        caller,
        id,
      } = call;
      await readableRun(db, readerOf(caller), id);
      return shownPage(call, { read: (query) => readTrace(db, id, query), view: traceView, runIdOf: () => id });
    },
  }),
  endpoint({
    name: 'watchRun',
    route: 'GET /runs/:id/events',
    needs: ['reader'],
    summary: 'Stream a run and its journal. Send Last-Event-ID to go on after a break.',
    answer: answers.runEvent,
    media: 'text/event-stream',
    async handle(call) {
      await readableRun(call.runtime.db, readerOf(call.caller), call.id);
      return streamRun(call, () => readRun(call));
    },
  }),
  endpoint({
    name: 'watchReplies',
    route: 'GET /runs/:id/replies',
    needs: ['reader'],
    summary: "Stream the replies of a run's agents as they are written. Send Last-Event-ID to go on after a break.",
    answer: answers.replyEvent,
    media: 'text/event-stream',
    async handle(call) {
      await readableRun(call.runtime.db, readerOf(call.caller), call.id);
      return streamReplies(call, () => readRun(call));
    },
  }),
  endpoint({
    name: 'sendMessage',
    route: 'POST /runs/:id/messages',
    needs: ['control', 'owner'],
    summary: "Send a run its user's next message.",
    body: bodies.message,
    takesFiles: true,
    answer: answers.id,
    status: 202,
    handle: (call) => sendMessage(call.runtime, call.caller, call.id, { id: idFromKey(call), ...call.body }),
  }),
  endpoint({
    name: 'getFile',
    route: 'GET /runs/:id/files/:file',
    needs: ['reader'],
    summary: "Read one of a run's files, by the id that its reference ends in.",
    answer: z.string().meta({ format: 'binary' }),
    media: '*/*',
    async handle({ runtime, caller, id, context }) {
      const file = await readableFile(runtime, caller, id, cleanText(context.req.param('file') ?? ''));
      // A PDF can hold scripts, so it is not opened on the console's origin.
      const disposition = file.mediaType === PDF ? `attachment; filename="${file.id}.pdf"` : 'inline';
      return new Response(file.bytes, {
        headers: { 'content-type': file.mediaType, 'content-disposition': disposition },
      });
    },
  }),
  endpoint({
    name: 'cancelRun',
    route: 'POST /runs/:id/cancel',
    needs: ['control', 'owner'],
    summary: 'Cancel a run, and optionally undo its writes.',
    body: bodies.cancel,
    answer: answers.runState,
    status: 202,
    handle: ({ runtime, caller, id, body }) => cancelRun(runtime, caller, id, body),
  }),
];
