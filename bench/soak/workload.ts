// The flows of a soak, and a stand-in for their model. No business key or guard is there to hide a second payment.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Action, action, agent, type Config, defineConfig, each, flow, type WriteContext } from 'belay-agents';
import { z } from 'zod';
import type { ModelRequest } from '../../src/models/model.ts';
import { callBank, LATE_COMMIT_MS } from '../crash/bank-client.ts';
import { BANKS, type BankForm, type Kind } from '../crash/record.ts';
import { actionOf, type Payment, REVIEWED_ABOVE } from './record.ts';

export const WRITE_TIMEOUT_MS = 5000;
const MODEL_MS = 150;

export interface WorkloadOptions {
  bankUrl: string;
  /** Is called while a call of the model or the bank is in flight. */
  inFlight: (point: string) => Promise<void>;
}

const transfer = z.object({ account: z.string(), amount: z.number() });
const payment = transfer.extend({ action: z.string() });

function bankPayment({ bankUrl, inFlight }: WorkloadOptions, form: BankForm, isHeld: boolean): Action {
  async function post(kind: Kind, input: z.infer<typeof transfer>, context: WriteContext<unknown>): Promise<unknown> {
    const reference = form === 'neither' ? undefined : context.idempotencyKey;
    const answer = callBank(bankUrl, { do: 'post', form, kind, reference, ...input }, { signal: context.signal });
    return (await Promise.all([answer, inFlight('bank-called')]))[0];
  }
  const lookUp = (_: unknown, { idempotencyKey, signal }: WriteContext<unknown>) =>
    callBank(bankUrl, { do: 'look-up', reference: idempotencyKey }, { signal });
  const remedies = { keys: 'retry', 'look-up': { lookUp, settlesWithin: LATE_COMMIT_MS }, neither: undefined } as const;
  const ifUnknown = remedies[form];
  return action({
    name: actionOf(form, isHeld),
    description: 'Pay into an account',
    inputSchema: transfer,
    timeout: WRITE_TIMEOUT_MS,
    holdFor: isHeld ? '2s' : undefined,
    ifUnknown,
    resource: ({ account }) => account,
    execute: (input, context) => post('write', input, context),
    undo: { within: '1h', ifUnknown, execute: ({ input }, context) => post('undo', input, context) },
  });
}

/** The payments of its message for which it has no answer yet. A call that the user's message has stopped is made again. */
function stillToPay({ prompt }: ModelRequest): Payment[] {
  const handed = prompt.find((message) => message.role === 'user')?.content.at(-1) as { text: string };
  const given = [JSON.parse(handed.text.slice(handed.text.search(/[[{]/))) as Payment | Payment[]].flat();
  const answered = prompt
    .flatMap((message) => (message.role === 'tool' ? message.content : []))
    .filter(({ output }) => !(output.type === 'error-text' && output.value.includes('(message_unread)')));
  return given.filter(({ account }) => !answered.some(({ toolCallId }) => toolCallId.startsWith(`${account}_`)));
}

/** It keeps nothing between calls, so any growth of memory is Belay's. */
function modelThatCalls({ inFlight }: WorkloadOptions, callFor: (asked: Payment) => { name: string; input: object }) {
  async function doGenerate(request: ModelRequest): Promise<object> {
    await Promise.all([sleep(MODEL_MS), inFlight('model-called')]);
    const calls = stillToPay(request).map((asked) => {
      const { name, input } = callFor(asked);
      // As with a real model, a request that is made again gets other call ids.
      const toolCallId = `${asked.account}_${randomUUID().slice(0, 8)}`;
      return { type: 'tool-call', toolCallId, toolName: name, input: JSON.stringify(input) };
    });
    const usage = { inputTokens: 100, outputTokens: 20 };
    if (calls.length > 0) return { content: calls, finishReason: 'tool-calls', usage };
    return { content: [{ type: 'text', text: 'That is all.' }], finishReason: 'stop', usage };
  }
  return { specificationVersion: 'v3', provider: 'stand-in', modelId: 'payer', doGenerate } as const;
}

export function workload(options: WorkloadOptions): Config {
  const actions = BANKS.flatMap((form) => [bankPayment(options, form, false), bankPayment(options, form, true)]);
  const names = actions.map(({ name }) => name);
  const payer = agent({
    name: 'payer',
    description: 'Makes one payment',
    model: modelThatCalls(options, ({ action: name, account, amount }) => ({ name, input: { account, amount } })),
    instructions: 'Make the payment.',
    inputSchema: payment,
    tools: actions,
  });
  const lead = agent({
    name: 'lead',
    model: modelThatCalls(options, (input) => ({ name: 'payer', input })),
    instructions: 'Have each payment made.',
    tools: [payer],
  });
  const planner = (payments: Payment[]) =>
    payments.map(({ action: name, account, amount }) => ({ action: name, input: { account, amount } }));

  return defineConfig({
    actions,
    flows: [
      flow({ name: 'agent', steps: { payer }, start: 'payer' }),
      flow({ name: 'team', steps: { lead }, start: 'lead' }),
      flow({ name: 'list', steps: { all: each(payer, { max: 2 }) }, start: 'all' }),
      flow({
        name: 'plan',
        steps: { planner },
        start: 'planner',
        routes: { planner: ({ output, to }) => to.commit(output) },
      }),
      flow({
        name: 'event',
        steps: { open: (event: string) => event, take: (payload: unknown) => payment.parse(payload), payer },
        start: 'open',
        routes: {
          open: ({ output, to }) => to.wait({ event: output, timeout: '1h', then: 'take' }),
          take: ({ output, to }) => to.payer(output),
        },
      }),
    ],
    policy: {
      agents: {
        payer: { allow: names },
        planner: { allow: names },
        outside: { allow: names },
        lead: { allow: ['payer'] },
      },
      rules: [{ id: 'large', on: names, when: `input.amount > ${REVIEWED_ABOVE}`, review: { by: 'finance' } }],
    },
  });
}
