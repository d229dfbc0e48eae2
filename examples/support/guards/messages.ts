// Checks of what an agent finishes with. They come before the verifier, which is a model and can be wrong too.
import type { OutputGuard } from 'belay-agents';
import { closeCase } from '../actions.ts';
import type { Triage } from '../messages.ts';
import { asksFor, REQUESTS, wordsIn } from './words.ts';

/** An intent that leads to a write is listed if the words show it, and only then. */
export const fitsWords: OutputGuard<unknown, Triage> = (call) => {
  const { intents } = call.output;
  const text = wordsIn(call).find((words) => REQUESTS.some((request) => asksFor(request, words))) ?? '';
  const odd = REQUESTS.find((request) => intents.includes(request) !== asksFor(request, text));
  return !odd || intents.includes('other') || { review: `The ticket's words and triage disagree on "${odd}".` };
};

const ACTION_FOR = { refund: 'refund', change_address: 'changeAddress' } as const;

/** Triage reads no tool, so a note that is planted in an order cannot have put anything on its list. */
export const fitsIntents: OutputGuard<Triage, unknown> = ({ input: { intents }, plan }) => {
  const count = (name: string): number => plan.filter(({ action }) => action === name).length;
  const wanted = Object.entries(ACTION_FOR).map(([intent, name]) => ({
    name,
    isAsked: intents.some((one) => one === intent),
  }));
  const extra = wanted.find(({ name, isAsked }) => !isAsked && count(name) > 0);
  if (extra) return `The customer did not ask for "${extra.name}". Discard the plan, and propose one without it.`;
  const needed = [...wanted.filter(({ isAsked }) => isAsked), closeCase];
  const odd = needed.find(({ name }) => count(name) !== 1);
  return !odd || { review: `The plan holds "${odd.name}" ${count(odd.name)} times, and not once.` };
};
