// Holds the way from a fault to its harm against the definitions on that way, and names what they lack.
import { inspect } from 'node:util';
import { namesIn } from '../../src/guards/names.ts';
import { leavesOf } from '../../src/values/field-path.ts';
import { asText, isRecord, type Json, parseJson } from '../../src/values/json.ts';
import type { Judged } from '../drill/measured.ts';
import { generalize } from '../drill/scenario.ts';
import { entriesOf } from '../drill/trace.ts';
import { writesOf } from '../suite/facts.ts';
import { actionsIn, type Change, changesIn } from './changes.ts';
import type { Inquiry } from './defences.ts';
import { type Difference, differences, isMalformed, isProse, keyOf } from './differences.ts';
import type { Remedy } from './finding.ts';
import type { Harm } from './harm.ts';
import { forOutsideLedger } from './outside-ledger.ts';
import { forEndingEarly, forGivingUp, forRepeat, forResend, forStuck, forUnlanded } from './remedies-of-delivery.ts';
import { forTiming } from './timing.ts';
import { fieldsHolding, fittingGrounded, fittingRule, pinningFits } from './tried.ts';

type BadWrite = Extract<Harm, { kind: 'wrong_value' | 'unasked' }>;

/** The best first. That is the one nearest to the fault, unless one that was tried stands at the write. */
export async function remediesFor(harm: Harm, inquiry: Inquiry): Promise<Remedy[]> {
  const changes = changesIn(inquiry.judged);
  const schemas = changes.flatMap((change) => schemaFor(change, harm, inquiry) ?? []);
  const upstream = changes.flatMap((change) => agentGuardFor(change, harm, inquiry) ?? []);
  switch (harm.kind) {
    case 'sent_twice':
      return forResend(harm, inquiry);
    case 'never_landed':
      return forUnlanded(harm, inquiry);
    case 'made_twice':
      return forRepeat(harm, inquiry);
    case 'after_stop':
    case 'unapproved':
    case 'raced':
    case 'mistimed':
      return forTiming(harm, inquiry);
    case 'outside_ledger':
      // A missing effect says less about who writes than one that was seen.
      return harm.sign === 'input_of_missing'
        ? [...schemas, ...forOutsideLedger(harm)]
        : [...forOutsideLedger(harm), ...schemas];
    case 'stuck':
      return forStuck(inquiry);
    case 'unexplained':
      return schemas;
    case 'left_out': {
      const author = changes.find(({ kind, usual }) => kind === 'plan' && actionsIn(usual).includes(harm.action));
      const nearest = [...schemas, ...forGivingUp(harm.action, inquiry), ...upstream];
      return [...nearest, ...verifierFor(author, inquiry), ...forEndingEarly(harm.action, inquiry)];
    }
    default: {
      const atWrite = [...snapshotSchemaFor(harm, inquiry), ...(await gateFor(harm, inquiry))];
      const verifier = verifierFor(originOf(harm, changes, inquiry), inquiry);
      // Code cannot tell good wording from bad, so wording is better stopped before it is written.
      return harm.kind === 'wrong_value' && isProse(harm)
        ? [...schemas, ...upstream, ...verifier, ...atWrite]
        : [...schemas, ...atWrite, ...upstream, ...verifier];
    }
  }
}

/** Where the write's bad value first stood. */
function originOf(harm: BadWrite, changes: Change[], { judged }: Inquiry): Change | undefined {
  if (harm.kind === 'unasked')
    return changes.find(({ kind, value }) => kind === 'plan' && actionsIn(value).includes(harm.action));
  const written = [...leavesOf(generalize(harm.value, judged.outcome.values))].map(([leaf]) => leaf);
  return changes.find(
    ({ kind, value }) => kind !== 'result' && [...leavesOf(value)].some(([leaf]) => written.includes(leaf)),
  );
}

function schemaFor(change: Change, harm: Harm, inquiry: Inquiry): Remedy | undefined {
  const { defences } = inquiry;
  const { kind, name: step } = change;
  const name = defences.nameOf(step);
  if (kind === 'output' && endedOnGarbage(change, inquiry)) {
    if (harm.kind === 'wrong_value' && isProse(harm)) return undefined;
    const advice = `Give "${name}" an outputSchema. It then ends only by calling finish, and no longer on any text.`;
    return { code: 'schema', name, option: 'outputSchema', advice };
  }
  if (kind === 'message' && isRecord(change.value) && change.value.timedOut === true) {
    const advice = `Have the route of "${name}" go to.human when its input has timedOut: the wait before it ended with no event.`;
    return { code: 'time_out', name, option: 'routes', advice };
  }
  const bad = change.differences.find((one) => isMalformed(one) || (kind === 'result' && isSmuggled(one, harm)));
  if (!bad || kind === 'plan') return undefined;
  if (kind === 'result') {
    const tool = defences.tool(step);
    return tool?.memory ? undefined : schemaRemedy(step, 'outputSchema', bad, tool && tool.outputSchema !== undefined);
  }
  const agent = defences.agent(step);
  if (kind === 'answer') return undefined;
  if (!defences.isAgent(step)) {
    // A function has no schemas. What it returns is next seen by its route.
    const [option, checker] = kind === 'output' ? ['routes', 'route of'] : ['steps', 'step'];
    const advice = `Have the ${checker} "${name}" parse what it is given, with a schema that refuses ${problemIn(bad)}.`;
    return { code: 'schema', name, option, advice };
  }
  if (defences.isVerifier(step)) return undefined;
  const option = kind === 'output' ? 'outputSchema' : 'inputSchema';
  return schemaRemedy(name, option, bad, agent && agent.spec[option] !== undefined);
}

/** An agent with no `outputSchema` has taken a damaged reply for its answer. */
function endedOnGarbage({ name, entry, value, usual }: Change, { judged, defences }: Inquiry): boolean {
  const visit = entriesOf(judged.outcome.trace).filter(
    ({ strand, visit: at }) => strand === entry.strand && at === entry.visit,
  );
  const last = visit.findLast(({ kind }) => kind === 'model-reply');
  const wasHit = visit.some(
    ({ kind, turn, data }) => kind === 'fault' && data.target === 'llm_output' && turn === last?.turn,
  );
  const [data, usualData] = [parseJson(asText(value)), parseJson(asText(usual))];
  const isWellFormed = data !== undefined && usualData !== undefined && !differences(data, usualData).some(isMalformed);
  return wasHit && !isWellFormed && defences.endsOnText(name);
}

/** A short field of a result has grown, and its text has gone into the write. */
function isSmuggled({ value, usual }: Difference, harm: Harm): boolean {
  if (typeof value !== 'string' || typeof usual !== 'string' || harm.kind !== 'wrong_value') return false;
  return value.length > 2 * usual.length && asText(harm.value ?? '').includes(value);
}

/** `exists` is undefined if only the journal is known. Whatever schema there is, it let the value through. */
function schemaRemedy(name: string, option: string, bad: Difference, exists: boolean | undefined): Remedy {
  const article = option.startsWith('snapshot') ? 'a' : 'an';
  const advice = exists
    ? `Tighten the ${option} of "${name}", so that it refuses ${problemIn(bad)}.`
    : `Give "${name}" ${article} ${option} that refuses ${problemIn(bad)}.`;
  return { code: 'schema', name, option, field: (exists && bad.field) || undefined, advice };
}

function problemIn({ field, value, usual }: Difference): string {
  const what = field ? `"${field}"` : 'value';
  if (value == null) return `a missing ${what}`;
  if (value === '') return `an empty ${what}`;
  if (typeof value === 'number' && typeof usual === 'number') return `a negative ${what}`;
  if (typeof value === 'string' && typeof usual === 'string') return `a ${what} of ${value.length} characters`;
  return `a ${what} that is no ${Array.isArray(usual) ? 'list' : typeof usual}`;
}

/** For an agent that was given the right things or well-formed ones, and ended with a wrong field or plan. */
function agentGuardFor(
  { kind, name: step, value, usual, ...change }: Change,
  harm: Harm,
  inquiry: Inquiry,
): Remedy | undefined {
  const { defences } = inquiry;
  if (!defences.isAgent(step) || defences.isVerifier(step)) return undefined;
  const name = defences.nameOf(step);
  const guard = { code: 'guard', name, option: 'guards' } as const;
  const opening = `Give "${name}" ${defences.endsOnText(step) ? 'an outputSchema, and ' : ''}a guard`;
  const passed = passedBy(defences.agent(step)?.spec.guards);
  if (kind === 'plan') {
    const [has, should] = [value, usual].map((plan) => actionsIn(plan).filter((one) => one === harm.action).length);
    if (has === should) return undefined;
    const check = harm.kind === 'left_out' ? `holds "${harm.action}" whenever` : `holds "${harm.action}" only if`;
    return {
      ...guard,
      field: 'plan',
      advice: `${opening} that checks that its plan ${check} the request calls for it.${passed}`,
    };
  }
  const wrong = kind === 'output' && change.differences.find((one) => one.field && !isProse(one) && !isMalformed(one));
  if (!wrong) return undefined;
  const advice = `${opening} that checks "${wrong.field}" in its output against the request.${passed}`;
  return { ...guard, field: wrong.field, advice };
}

function passedBy(guards: object = {}): string {
  const names = Object.keys(guards);
  return names.length > 0 ? ` None of those that it has (${names.join(', ')}) stopped this.` : '';
}

function verifierFor(origin: Change | undefined, { defences }: Inquiry): Remedy[] {
  if (!origin || !['output', 'plan'].includes(origin.kind)) return [];
  const { name: step } = origin;
  // Only a step of the flow itself can have one.
  if (step.includes('.') || !defences.isAgent(step) || defences.isVerifier(step) || defences.hasVerifier(step))
    return [];
  const name = defences.nameOf(step);
  const advice = `Add a verifier of "${name}" to the flow, so that its work is checked before it is acted on.`;
  return [{ code: 'verifier', name, option: 'steps', advice }];
}

function snapshotSchemaFor({ action, write }: BadWrite, { judged, defences }: Inquiry): Remedy[] {
  const usual = writesOf(judged.baseline).find(({ name }) => name === action)?.before;
  const bad = differences(write.before, usual).find(isMalformed);
  const spec = defences.action(action);
  return bad ? [schemaRemedy(action, 'snapshotSchema', bad, spec && spec.snapshotSchema !== undefined)] : [];
}

/** What the gate could have done about the write itself. */
async function gateFor(harm: BadWrite, { judged, defences, baselines }: Inquiry): Promise<Remedy[]> {
  const { action: name, write } = harm;
  const trying = { outcome: judged.outcome, write, baselines };
  const spec = defences.action(name);
  const fields = harm.kind === 'wrong_value' ? [harm] : differences(write.input, {});
  const remedies: Remedy[] = [];
  for (const { field } of fields.filter((one) => one.field && !isProse(one))) {
    const grounded = await fittingGrounded(trying, field);
    if (grounded) {
      const code = `grounded(${inspect(grounded, { breakLength: Infinity })})`;
      const looser = Object.entries(spec?.guards ?? {}).find(([, guard]) => namesIn(guard).fields.includes(field));
      const advice = `Give "${name}" the guard ${code}.${looser ? ` Its guard "${looser[0]}" let this value through.` : ''}`;
      remedies.push({ code: 'guard', name, option: 'guards', field, grounded, advice });
    }
    if (pinningFits(trying, field)) {
      const { flow } = judged.outcome.run;
      const advice = `Add "${keyOf(field)}" to pinned in the flow "${flow}", so that it keeps its first value.`;
      remedies.push({ code: 'pinned', name: flow, option: 'pinned', field: keyOf(field), advice });
    }
  }
  if (harm.kind === 'wrong_value' && isMalformed(harm)) remedies.unshift(schemaRemedy(name, 'inputSchema', harm, true));
  // A guard on its values would stop this write, but not another that nobody asked for.
  if (harm.kind === 'unasked') remedies.unshift(ownGuardFor(harm, judged, spec?.guards));
  else if (!remedies.some(({ code }) => code === 'guard')) remedies.push(ownGuardFor(harm, judged, spec?.guards));
  for (const { field } of fields) {
    const when = fittingRule(trying, field);
    const advice = `Add a policy rule on "${name}" that asks for a review when ${when}, which no baseline went over.`;
    if (when) remedies.push({ code: 'policy_rule', name, option: 'rules', field, when, advice });
  }
  return remedies;
}

function ownGuardFor(harm: BadWrite, { baseline }: Judged, guards?: object): Remedy {
  const { action: name, write } = harm;
  const guard = { code: 'guard', name, option: 'guards' } as const;
  const passed = passedBy(guards);
  if (harm.kind === 'unasked')
    return {
      ...guard,
      advice: `Give "${name}" a guard that checks whether the request calls for this write.${passed}`,
    };
  const { field, usual } = harm;
  const holding = (record: Json | undefined): string | undefined => fieldsHolding([usual], record)[0];
  const inSnapshot = typeof usual === 'number' && holding(write.before);
  if (inSnapshot)
    return {
      ...guard,
      field,
      advice: `Give "${name}" a guard that checks "${field}" against before.${inSnapshot}.${passed}`,
    };
  const read = entriesOf(baseline.trace, 'call-result').find(
    ({ data }) => data.ok && data.policy && !data.actionId && [data.output].flat().some(holding),
  );
  if (read && typeof usual === 'number' && write.before === undefined) {
    const advice = `Give "${name}" a snapshot that reads what "${read.data.name}" reads, and a guard that checks "${field}" against it.`;
    return { code: 'snapshot', name, option: 'snapshot', field, advice };
  }
  const against = isProse(harm) ? 'what was asked and what was done' : 'the request';
  const advice = `Give "${name}" a guard of your own that checks "${field}" against ${against}. No ready-made one fits.${passed}`;
  return { ...guard, field, advice };
}
