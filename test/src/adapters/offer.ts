import { expect } from 'vitest';
import { desk, obedient, resultsIn } from '../../support/desk.ts';
import type { Stage } from '../../support/stage.ts';

/** Deploys the tools, and returns a way to have a stand-in model make calls in one turn. */
export const offerOn = (stage: Stage) => async (tools, policy) => {
  const { config, model } = desk({ script: obedient, tools, policy });
  await stage.deploy(config);
  return async (...calls) => {
    const run = await stage.run({ calls: calls.map(([call, input]) => ({ call, input })) });
    const request = model.requests.at(-1);
    return { run, offered: request.tools, shown: resultsIn(request).map(({ output }) => output) };
  };
};

export const failed = (words) => ({ type: 'error-text', value: expect.stringContaining(words) });
