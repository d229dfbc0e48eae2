import { z } from 'zod';
import { endDrillWait, sendEvent } from '../../../runtime/runs/send-event.ts';
import { eventSchema, scriptedEventSchema } from '../../../src/api/events.ts';
import { answers } from '../answers.ts';
import { endpoint } from '../endpoint.ts';
import { idFromKey } from './runs.ts';

export const eventEndpoints = [
  endpoint({
    name: 'sendEvent',
    route: 'POST /events',
    needs: ['notify'],
    summary: 'Send an event to the runs that wait for its name, or soon will. The same id and body again count once.',
    body: eventSchema,
    answer: z.strictObject({ id: z.string(), runs: z.int() }),
    status: 202,
    handle: (call) => sendEvent(call.runtime, call.caller, { id: idFromKey(call), ...call.body }),
  }),
  endpoint({
    name: 'endDrillWait',
    route: 'POST /runs/:id/end-wait',
    needs: ['drill'],
    summary: "Send an event to one run of a drill, or let that run's wait time out.",
    body: scriptedEventSchema,
    answer: answers.id,
    status: 202,
    async handle({ runtime, caller, id, body }) {
      await endDrillWait(runtime, caller, id, body);
      return { id };
    },
  }),
];
