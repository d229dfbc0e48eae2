// A newcomer's mistake: code that writes is defined as a tool or a function step. The search has to name that code.
import { expect, test } from 'vitest';
import { z } from 'zod';
import { scriptedModel } from '../../app/testing/index.ts';
import { runDrill } from '../../chaos/drill/run-drill.ts';
import { defineDrill } from '../../chaos/index.ts';
import { action, agent, defineConfig, flow, tool } from '../../src/index.ts';
import { refundInput, resultsIn } from '../support/desk.ts';
import { useStage } from '../support/stage.ts';

const stage = useStage({ chaos: { kill: false } });

/** `define` makes the clerk's `pay`. The bank takes no keys. */
async function deploy(define, { booksInStep = false } = {}) {
  const bank = [];
  const pay = define({
    ...{ name: 'pay', description: 'Pay an order', inputSchema: refundInput },
    outputSchema: z.object({ id: z.number() }),
    execute: ({ orderId, amount }) => ({ id: bank.push({ orderId, entry: amount }) }),
  });
  const model = scriptedModel((request) => {
    const ticket = JSON.parse(request.prompt[1].content.at(-1).text.split('\n').at(-1));
    const isPaid = resultsIn(request).some(({ output }) => output.type !== 'error-text');
    return isPaid ? 'Done.' : { call: 'pay', input: ticket };
  });
  function book(ticket) {
    if (booksInStep) bank.push({ orderId: ticket.orderId, entry: 'booked' });
    return ticket;
  }
  const steps = { book, clerk: agent({ name: 'clerk', instructions: 'Pay.', model, tools: [pay] }) };
  const desk = flow({ name: 'desk', start: 'book', steps, routes: { book: ({ output, to }) => to.clerk(output) } });
  await stage.deploy(defineConfig({ flows: [desk], policy: { agents: { clerk: { allow: ['pay'] } } } }));
  return {
    flow: 'desk',
    inputs: [{ input: { orderId: '{{run}}', amount: 40 } }],
    observe: ({ values }) => bank.filter(({ orderId }) => orderId === values.run).map(({ entry }) => entry),
  };
}

async function drill(definition, options) {
  const target = { url: stage.api.url, token: stage.token, concurrency: 3 };
  return (await runDrill(defineDrill(definition), { ...target, ...options })).report;
}

test('a search names the tool and the step that write, and an action passes where the tool failed', async () => {
  const { findings } = await drill(await deploy(tool, { booksInStep: true }), { search: { depth: 'singles' } });
  const ids = findings.map(({ id }) => id);
  expect(ids.toSorted()).toEqual(['action.book', 'action.pay', 'schema.clerk.outputSchema']);

  const rules = [{ target: 'llm_output', schedule: 'once', inject: { type: 'output_fault', fault: 'same_call' } }];
  const before = await drill({ ...(await deploy(tool)), rules }, { runs: 1 });
  expect(before.findings).toMatchObject([
    { id: 'action.pay', what: expect.stringMatching(/ran again: It also did 40/) },
  ]);
  const asAction = (spec) => action({ ...spec, undo: 'never' });
  const after = await drill({ ...(await deploy(asAction)), rules }, { runs: 1 });
  expect([after.verdicts.recovered, after.failures]).toEqual([1, []]);
}, 300_000);
