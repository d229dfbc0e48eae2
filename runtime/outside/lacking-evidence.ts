// An outside agent may show Belay nothing, or its reads without the user's words. A guard such as "the user never said stop" would
// pass on that, so it asks a person instead.
import type { GuardResult } from '../../src/define/action.ts';
import type { Awaitable, Evidence } from '../../src/define/context.ts';

type Judging = { evidence: readonly Evidence[] };
type Guard<Call> = (call: Call) => Awaitable<GuardResult>;

export function waryOfGaps<Call extends Judging>(guards: Record<string, Guard<Call>>): Record<string, Guard<Call>> {
  const wary = Object.entries(guards).map(([name, guard]): [string, Guard<Call>] => [
    name,
    async (call) => {
      if (call.evidence.some(({ kind }) => kind === 'user' || kind === 'reviewer')) return guard(call);
      let hasLooked = false;
      const evidence = new Proxy(call.evidence, { get: (given, key) => ((hasLooked = true), Reflect.get(given, key)) });
      const answer = await guard({ ...call, evidence });
      if (answer !== true || !hasLooked) return answer;
      if (call.evidence.length > 0 && !(await passesOnSilence(guard, call))) return true;
      return { review: `The guard "${name}" judges by the conversation, and the caller sent none.` };
    },
  ]);
  return Object.fromEntries(wary);
}

/** Whether it reads what a user says, and passes with nothing else to go on. */
async function passesOnSilence<Call extends Judging>(guard: Guard<Call>, call: Call): Promise<boolean> {
  let hasRead = false;
  const silence: Evidence = {
    entry: '',
    kind: 'user',
    at: new Date(0),
    get value() {
      hasRead = true;
      return '';
    },
  };
  try {
    return (await guard({ ...call, evidence: [silence] })) === true && hasRead;
  } catch {
    // It counts on a result, which it has had.
    return false;
  }
}
