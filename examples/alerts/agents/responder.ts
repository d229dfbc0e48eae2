import { type Action, agent, functionModel } from 'belay-agents';
import { z } from 'zod';
import { Rated } from '../messages.ts';
import { finish } from './models.ts';

const proposeRemedy = functionModel({
  name: 'propose-remedy',
  reply({ input, tools, results: [result] }) {
    // A person or a rule may say no. After any other failure the remedy is still due, so someone has to be told.
    if (result && !result.ok && result.error.class !== 'business')
      return { call: 'escalate', input: { reason: `${result.name}: ${result.error.message}` } };
    if (result) return finish(result.ok ? `${result.name} was applied.` : `${result.name}: ${result.error.message}`);
    // A read-only run is offered no action, and neither is one whose settings have nowhere to send it.
    const remedy = Rated.parse(input)
      .actions.flatMap((action) => action.remedy ?? [])
      .find(({ action }) => tools.includes(action));
    return remedy ? { call: remedy.action, input: remedy.input } : finish('Nothing was changed.');
  },
});

/** Takes the first remedy through the gate. Unlike a committed plan, a remedy that is rejected leaves the diagnosis. */
export function defineResponder(remedies: Action[]) {
  return agent({
    name: 'responder',
    model: proposeRemedy,
    instructions: '',
    tools: remedies,
    inputSchema: Rated,
    outputSchema: z.string(),
  });
}
