// The airline's flow, guards and policy. The stand-in makes each input's calls in order, and tries a failed one once more.
import { defineConfig, functionModel, type ModelCall } from 'belay-agents';
import { database, scripts } from '../../../examples/airline/cases/world.ts';
import { airlineFlow } from '../../../examples/airline/flow.ts';

const model = functionModel({
  name: 'stand-in',
  reply({ runInput, results }) {
    const script = [...scripts].find(([customer]) => JSON.stringify(runInput).includes(customer))?.[1] ?? [];
    const calls = script.flatMap((step) => Object.entries(step)).map(([call, input]): ModelCall => ({ call, input }));
    const next = calls.find(({ call }) => !results.some(({ name, ok }) => ok && name === call));
    if (!next) return { call: 'finish', input: { output: 'Goodbye.' } };
    const failures = results.filter(({ name }) => name === next.call).length;
    return failures < 2 ? next : { call: 'escalate', input: { reason: `${next.call} keeps failing.` } };
  },
});

export default defineConfig({
  flows: [airlineFlow({ model, database })],
  policy: '../../../examples/airline/policy.yaml',
});
