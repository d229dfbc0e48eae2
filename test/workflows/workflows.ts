import { CancellationScope, continueAsNew, isCancellation } from '@temporalio/workflow';
import { askHuman, commit, runAgent } from 'belay-agents/workflow';

export { handleTicket } from '../../examples/own-worker/workflows.ts';

const belay = { askHuman, commit, runAgent };
const outcomeOf = (call) =>
  call.catch((error) =>
    isCancellation(error) ? 'cancelled' : { type: error.type, message: error.message, ...error.details?.[0] },
  );

/** Makes the calls in order. `proposedIn: true` stands for the run of the first. */
export async function calls(list, afterwards?) {
  const outcomes = [];
  for (const [name, { padding, ...options }] of list) {
    if (options.proposedIn === true) options.proposedIn = outcomes[0].runId;
    if (padding) options.input = 'x'.repeat(padding);
    outcomes.push(await outcomeOf(belay[name](options)));
  }
  return afterwards ? continueAsNew(afterwards) : outcomes;
}

export function together(list) {
  return Promise.all(list.map(([name, options]) => belay[name](options)));
}

/** The scope is cancelled while the run is being started. */
export function impatient(options) {
  return outcomeOf(
    CancellationScope.cancellable(() => {
      const asked = belay.askHuman(options);
      CancellationScope.current().cancel();
      return asked;
    }),
  );
}

/** Pays what an agent has priced, and then tries to pay half of a field that is not there. */
export async function priceAndPay() {
  const { output } = await runAgent({ key: 'price', agent: 'pricer', input: 'Price it.' });
  const paying = (amount) => [{ action: 'refund', input: { orderId: 'A1', amount } }];
  await commit({ key: 'all', plan: paying(output.amount) });
  return outcomeOf(commit({ key: 'half', plan: paying(output.total / 2) }));
}
