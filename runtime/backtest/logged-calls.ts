import { BUILT_IN_TOOLS } from '../../src/define/checks.ts';
import { agentsIn } from '../../src/define/steps.ts';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { invalidLine } from '../../src/files/lines.ts';
import { outsideFlowName } from '../../src/record/outside.ts';
import { fingerprint, type Json, toJson } from '../../src/values/json.ts';
import { check } from '../../src/values/schema.ts';
import { clip, suggest } from '../../src/values/text.ts';
import type { Deployment } from '../runtime.ts';
import { conversationsIn } from './log-file.ts';
import { type LogLine, parseLogLine } from './log-line.ts';
import { FORMATS, type LoggedMessage } from './log-message.ts';
import { tracerOf } from './logged-sources.ts';
import { asConfidence, type PastCall, type PastRun, parseObject, readArguments } from './past-call.ts';

interface LogOptions {
  file: string;
  /** For lines that name none. */
  agent?: string;
  /** Gets what the reader of the report should know about how the log was read. */
  note: (text: string) => void;
}

/** The calls in a log, in order, each once. Memory grows with the count of lines and calls, but not with their size. */
export async function* loggedCalls(deployment: Deployment, options: LogOptions): AsyncGenerator<PastCall> {
  const { file, note } = options;
  const { definitions, outsideAgents } = deployment.catalog;
  const own = [...new Set(definitions.flatMap(({ kind, name }) => (kind === 'agent' ? name : [])))];
  const agents = [...own, ...outsideAgents];
  const likely = own.length > 0 ? own : outsideAgents;
  const usual = options.agent ?? (likely.length === 1 ? likely[0] : undefined);
  if (usual !== undefined && !agents.includes(usual)) {
    throw new BelayError('invalid_usage', `There is no agent "${usual}". ${suggest(usual, agents)}`);
  }
  const repeats = new Repeats();
  let isEmpty = true;
  let hasCalls = false;
  for await (const { number, text } of conversationsIn(file)) {
    isEmpty = false;
    try {
      const line = await parseLogLine(text);
      const agent = line.agent ?? usual;
      if (agent === undefined || !agents.includes(agent)) {
        const cause = agent === undefined ? 'It names no agent.' : `There is no agent "${clip(agent, 100)}".`;
        const fix = `Pass --agent, or give the line an "agent". ${suggest(agent ?? '', agents)}`;
        throw new BelayError('invalid_file', cause, { fix });
      }
      if (line.actorField) note(`Where a line has no "actor", its "${line.actorField}" was taken as the actor's id.`);
      const origin = { where: `line ${number}`, run: runOf(deployment, agent, line), agent, atMs: line.time };
      const trace = tracerOf(deployment, origin.run, line);
      for (const call of await callsIn(deployment, origin, repeats.leaveOut(line), trace)) {
        hasCalls = true;
        yield { ...origin, ...call };
      }
    } catch (error) {
      throw invalidLine(file, number, describeError(error), error instanceof BelayError ? error.fix : undefined);
    }
  }
  if (isEmpty) throw new BelayError('invalid_file', `${file} is empty.`, { fix: 'Name a file of JSON Lines.' });
  // Its calls may be in a form that nothing here recognises, and a report on none would pass for a clean one.
  if (!hasCalls) throw new BelayError('invalid_file', `${file} holds no call that Belay can find.`, { fix: FORMATS });
  if (repeats.count > 0) note(`Calls that a line repeats from an earlier one were judged once: ${repeats.count}.`);
}

function runOf({ catalog }: Deployment, agent: string, { actor, subject, runInput }: LogLine): PastRun {
  const flows = [...catalog.flows.values()].filter(({ spec }) =>
    agentsIn(spec.steps.values()).some(({ name }) => name === agent),
  );
  const only = flows.length === 1 ? flows[0]?.name : undefined;
  const flow = catalog.outsideAgents.includes(agent) ? outsideFlowName(agent) : only;
  return { flow, actor, subject, input: runInput as Json, tenant: actor?.tenant ?? '', readOnly: false };
}

type Content = Omit<PastCall, 'where' | 'run' | 'agent'>;

async function callsIn(
  deployment: Deployment,
  { run, agent }: Pick<PastCall, 'run' | 'agent'>,
  messages: LoggedMessage[],
  trace: ReturnType<typeof tracerOf>,
): Promise<Content[]> {
  const found: Content[] = [];
  const calls = messages.flatMap((message) => message.calls);
  for (const call of calls.filter(({ name }) => !BUILT_IN_TOOLS.includes(name))) {
    found.push({ ...(await readArguments(deployment, run.flow, call)), traced: trace(call) });
  }
  if (!deployment.policy.rules.some(({ on }) => on.includes(agent))) return found;

  // The agent's message is its call of "finish", or else the text with which the line ends.
  const finish = calls.findLast(({ name }) => name === 'finish');
  const last = messages.at(-1);
  if (!finish && (last?.role !== 'assistant' || last.calls.length > 0)) return found;
  const schema = deployment.catalog.find(run.flow ?? '', 'agent', agent)?.spec.outputSchema;
  const parsed = parseObject(finish?.arguments ?? last?.text ?? '');
  const fields = typeof parsed === 'string' ? {} : parsed;
  const valid = await check(schema, finish ? fields.output : schema ? parsed : last?.text);
  const output = valid.ok ? toJson(valid.value, 'The output') : undefined;
  return [...found, { kind: 'agent', name: agent, output, confidence: asConfidence(fields.confidence) }];
}

/** A log of requests holds each conversation many times over, since every request repeats the messages before it. */
class Repeats {
  count = 0;
  readonly #seen = new Set<string>();

  leaveOut({ history, response, actor, subject }: LogLine): LoggedMessage[] {
    const owner = fingerprint([actor?.id, subject]);
    return response ? this.#ofPair(owner, history, response) : this.#ofConversation(owner, history);
  }

  /** By call, since a request may have been trimmed, or given other instructions. */
  #ofPair(owner: string, history: LoggedMessage[], response: LoggedMessage[]): LoggedMessage[] {
    const keyOf = (call: object): string => fingerprint([owner, call]);
    const unseen = history.map((message) => {
      const calls = message.calls.filter((call) => !this.#seen.has(keyOf(call)));
      this.count += message.calls.length - calls.length;
      return { ...message, calls };
    });
    const messages = [...unseen, ...response];
    for (const call of messages.flatMap(({ calls }) => calls)) this.#seen.add(keyOf(call));
    return messages;
  }

  /** Only where the line carries on from a whole earlier line: call ids alone repeat between conversations. */
  #ofConversation(owner: string, messages: LoggedMessage[]): LoggedMessage[] {
    let [prefix, start] = [owner, 0];
    for (const [index, message] of messages.entries()) {
      if (this.#seen.has(prefix)) start = index;
      if (!['system', 'developer'].includes(message.role)) prefix = fingerprint([prefix, message]);
    }
    if (prefix !== owner) this.#seen.add(prefix);
    this.count += messages.slice(0, start).flatMap(({ calls }) => calls).length;
    return messages.slice(start);
  }
}
