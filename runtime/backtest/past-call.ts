import type { Actor } from '../../src/define/context.ts';
import { describeError } from '../../src/errors/errors.ts';
import { checkArguments } from '../../src/values/conform.ts';
import { isRecord, type Json, toJson } from '../../src/values/json.ts';
import { clip } from '../../src/values/text.ts';
import type { Deployment } from '../runtime.ts';

/** `unjudged`: nothing denied it for certain, and a rule that could have stopped it needs what the record lacks. */
export type Outcome = 'denied' | 'held' | 'unjudged' | 'passed';

/** What one rule, or one of the checks before the rules, makes of a call. */
export interface Ruling {
  source: 'allow-list' | 'roles' | 'read-only' | 'schema' | 'total' | 'check' | 'rule';
  /** Of the rule, the total, the check, or the agent whose allow-list it is. */
  id?: string;
  outcome: Outcome;
  reason?: string;
  needs?: string[];
}

/** The run that a call belonged to. What the record does not tell is undefined. */
export interface PastRun {
  flow?: string;
  /** With no roles, only the id is known. */
  actor?: Actor | Pick<Actor, 'id'>;
  subject?: string | null;
  input?: Json;
  tenant: string;
  readOnly: boolean;
}

/** A tool call, a write or an agent's message, from a log or a stored run. What the record does not tell is undefined. */
export interface PastCall {
  /** Where to find it: a line, or a run. */
  where: string;
  run: PastRun;
  agent: string;
  kind: 'tool' | 'action' | 'agent';
  name: string;
  input?: Json;
  output?: Json;
  before?: Json;
  confidence?: number;
  atMs?: number;
  /** Why its arguments do not fit the schema. */
  malformed?: string;
  /** Of a logged write: what is held against its targets and numbers. */
  traced?: Ruling[];
  recorded?: Recorded;
}

/** What became of a call in a stored run. */
export interface Recorded {
  outcome: Exclude<Outcome, 'unjudged'>;
  /** What guards and business keys made of it, which no policy changes. */
  apartFromPolicy: Outcome;
  /** It was rejected, refused or undone after the verdict, so it is in no later total. */
  leftNoEffect?: boolean;
  isRepeat?: boolean;
  /** It is outside the selected runs, and is read only for its share of the totals. */
  isBackground?: boolean;
}

type Read = Pick<PastCall, 'kind' | 'name' | 'input' | 'before' | 'confidence' | 'malformed'>;

/** A model's arguments as rules would have seen them: parsed by the schema, and without the stated confidence. */
export async function readArguments(
  { catalog }: Deployment,
  flow: string | undefined,
  { name, arguments: text }: { name: string; arguments: string },
): Promise<Read> {
  const definition = catalog.find(flow ?? '', 'action', name) ?? catalog.find(flow ?? '', 'tool', name);
  const call = { kind: definition?.kind ?? 'tool', name };
  const given = parseObject(text.trim() || '{}');
  if (typeof given === 'string') return { ...call, input: clip(text, 2000), malformed: given };
  if (!definition) return { ...call, input: given };

  const { confidence: stated, ...rest } = given;
  const isOwn = definition.spec.shownSchema.properties?.confidence !== undefined;
  const valid = await checkArguments(definition.spec.inputSchema, isOwn ? given : rest);
  if (!valid.ok) return { ...call, input: given, malformed: valid.problem };
  const before = definition.kind === 'action' && !definition.spec.snapshot ? null : undefined;
  return {
    ...call,
    input: toJson(valid.value.value, 'The call'),
    before,
    confidence: isOwn ? undefined : asConfidence(stated),
  };
}

/** The object, or else what is wrong with the text. */
export function parseObject(text: string): Record<string, Json> | string {
  try {
    const parsed = toJson(JSON.parse(text), 'The call');
    if (isRecord(parsed)) return parsed;
  } catch (error) {
    if (!(error instanceof SyntaxError)) return describeError(error);
  }
  return 'The arguments are not a JSON object.';
}

export function asConfidence(stated: unknown): number | undefined {
  return typeof stated === 'number' && stated >= 0 && stated <= 1 ? stated : undefined;
}
