// Reads a reply as a whole, before it is journalled.

import { z } from 'zod';
import { describeError, type Failure, failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { ofKind, type ReplyPart, type ToolCall } from '../../src/record/entries.ts';
import { roundingIn } from '../../src/values/exact-numbers.ts';
import { isRecord, type Json, toJson } from '../../src/values/json.ts';
import type { Checked, JsonSchema } from '../../src/values/schema.ts';
import { clip } from '../../src/values/text.ts';
import { isCutOffJson, isWhole, type RawReply, readsAsServerError, textOf, writtenOut } from '../model/read-reply.ts';
import type { Asking } from './asking.ts';
import {
  branchesOf,
  finishSchema,
  mustFinish,
  schemasOf,
  shortShapeOf,
  shownTools,
  toolNames,
  typesOf,
} from './toolbox.ts';
import { callsOf, planOf, type Turn } from './transcript.ts';

const invalid = (message: string): Failure => failure('model_output_invalid', message);

/** The parts as they are journalled, and what is wrong with the reply. */
export function usable(turn: Turn, raw: RawReply, asking: Asking): { parts: ReplyPart[]; problem?: Failure } {
  const calls = raw.parts.filter(({ type }) => type === 'tool-call').length;
  if (calls > limits.callsPerTurn) {
    const message = `Your reply held ${calls} calls, and none was run. Make at most ${limits.callsPerTurn} at once.`;
    return { parts: [], problem: invalid(message) };
  }
  const parts = withOwnIds(turn, raw.parts);
  if (!isWhole(raw.finishReason))
    return { parts, problem: cutOff(raw.finishReason, asking.maxOutputTokens !== undefined) };
  if (calls === 0) return { parts, problem: wrongWithWords(turn, raw) };
  const schemas = schemasOf(turn.strand, turn.agent);
  const meant = parts.map((part) => (part.type === 'tool-call' ? asMeant(part, schemas) : part));
  const isWrite = (part: ReplyPart): boolean =>
    part.type === 'tool-call' &&
    [...turn.agent.spec.tools, ...turn.agent.spec.agents].some(
      ({ kind, name }) => kind !== 'tool' && name === part.name,
    );
  // It has seen its earlier writes only as text, and may not know them for its own.
  const isBlind = asking.withoutTools?.callsAsText && meant.some(isWrite);
  return { parts: meant, problem: isBlind ? invalid('You had no tools in that turn, so nothing was run.') : undefined };
}

function withOwnIds({ strand, transcript }: Turn, parts: ReplyPart[]): ReplyPart[] {
  const taken = new Set(
    ofKind(transcript.entries, 'model-reply').flatMap((reply) => callsOf(reply).map(({ id }) => id)),
  );
  return parts.map((part, position) => {
    if (part.type !== 'tool-call') return part;
    const isGood = /^[\w.:-]{1,200}$/.test(part.id) && !taken.has(part.id);
    const id = isGood ? part.id : `belay_${strand.opening.visit}_${transcript.nextTurn}_${position}`;
    taken.add(id);
    return { ...part, id };
  });
}

/** `isCapped`: by Belay, and not by a setting. */
function cutOff(reason: string, isCapped: boolean): Failure {
  if (reason !== 'length') {
    const message = `Your reply may have been cut off (${reason}), so nothing in it was run. Send it again.`;
    return failure('model_output_cut_off', message, "Look the finish reason up in the provider's docs.");
  }
  const again = isCapped ? 'Send it again.' : 'Send it again, shorter.';
  return failure(
    'model_output_cut_off',
    `Your reply was cut off at the token limit, so nothing in it was run. ${again}`,
  );
}

function wrongWithWords(turn: Turn, raw: RawReply): Failure | undefined {
  const { strand, agent } = turn;
  const text = textOf(raw.parts);
  if (wasSwallowed(raw)) {
    const names = shownTools(strand, agent).map(({ name }) => name);
    return invalid(`Your reply could not be read, and nothing was run. The only tools are: ${names.join(', ')}.`);
  }
  const written = writtenOut(text, toolNames(agent));
  if (written === 'call')
    return invalid(
      'Your reply holds a call written as text, so nothing was run or shown. If you meant to call, use a tool call. Otherwise answer in plain words.',
    );
  if (written === 'result') {
    return invalid("You wrote a tool's result as your reply, and nobody has seen it. Answer in your own words.");
  }
  if (mustFinish(agent)) {
    const shape = shortShapeOf(finishSchema(agent));
    const fault = text.trim() === '' ? 'Your reply was empty.' : 'A plain reply does not end your work.';
    return invalid(`${fault} Call the tool "finish" with this shape: ${shape}`);
  }
  if (isCutOffJson(text)) return cutOff('its JSON is not closed', false);
  // After a call has failed, the model may be passing that error on.
  if (readsAsServerError(text) && ofKind(turn.transcript.entries, 'call-result').every(({ data }) => data.ok))
    return invalid(
      "Your reply reads as a server's error, so nobody has seen it. Go on with the task, in your own words.",
    );
  if (text.trim() !== '' || hasNothingToAdd(turn)) return undefined;
  return invalid('Your reply was empty. Answer, or call a tool.');
}

/** More than a model needs to say nothing. */
const SILENCE_TOKENS = 12;

/** Ollama leaves out a call that it cannot parse, or whose tool it does not know. That is not a model's silence. */
function wasSwallowed({ parts, tokens: { output = 0, reasoning = 0 } }: RawReply): boolean {
  return output - reasoning > SILENCE_TOKENS && parts.every((part) => part.type === 'text' && part.text.trim() === '');
}

/**
 * Models fall silent once a tool has delivered their answer. After reads alone, the user may have been told nothing, so
 * the model is asked once more. One that is to make a plan has then delivered nothing, and an empty plan would pass for
 * "nothing is due".
 */
function hasNothingToAdd({ strand, agent, transcript }: Turn): boolean {
  const replies = ofKind(transcript.stretch, 'model-reply');
  const lastWithCalls = replies.findLast((reply) => callsOf(reply).length > 0);
  if (!lastWithCalls) return false;
  const results = callsOf(lastWithCalls).map((_, call) => transcript.resultOf(lastWithCalls, call)?.data);
  const since = replies.slice(replies.indexOf(lastWithCalls) + 1);
  if (!results.every((result) => result?.ok) || since.some(({ data }) => textOf(data.parts).trim() !== ''))
    return false;
  if (results.some((result) => result?.actionId ?? result?.proposed)) return true;
  return since.length > 0 && (agent.spec.proposes.length === 0 || planOf(strand).length > 0);
}

// Reads a call that a model has spelt in its own way, where that spelling can mean only one thing. Nothing is guessed.

/** What models put before a tool's name, from the form in which they were trained to see tools. */
const NAMESPACE = /^(?:functions?|tools?|default_api)[.:]/i;
const NOTHING = ['', '""', 'null', '[]'];
/** No exponent and no leading zero. */
const PLAIN_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?$/;
/** In much of the world, "1.250" is more than a thousand. */
const MAYBE_THOUSANDS = /^-?[1-9]\d{0,2}\.\d{3}$/;
const NOTES_KEPT = 10;

/** The call as it was meant, with `readAs` if that differs from how it was written. `tools`: the schemas, by name. */
export function asMeant<Call extends ToolCall>(call: Call, tools: ReadonlyMap<string, JsonSchema>): Call {
  const name = toolMeant(call.name, [...tools.keys()]);
  const schema = name === undefined ? undefined : tools.get(name);
  if (name === undefined || !schema) return call;
  const notes = name === call.name ? [] : [`${JSON.stringify(call.name.trim())} as "${name}"`];
  const input = argumentsMeant(call.arguments, schema, notes);
  return { ...call, name, arguments: input, ...(notes.length > 0 && { readAs: notes.slice(0, NOTES_KEPT) }) };
}

function toolMeant(written: string, names: string[]): string | undefined {
  const bare = written.trim().replace(NAMESPACE, '');
  if (names.includes(bare)) return bare;
  const alike = names.filter((name) => name.toLowerCase() === bare.toLowerCase());
  return alike.length === 1 ? alike[0] : undefined;
}

function argumentsMeant(written: string, root: JsonSchema, notes: string[]): string {
  const takesNothing = branchesOf(root, root).every(
    ({ properties = {}, additionalProperties }) => Object.keys(properties).length === 0 && !additionalProperties,
  );
  // For any other tool, empty arguments may have been cut off.
  if (takesNothing && NOTHING.includes(written.trim())) {
    notes.push('empty arguments as {}');
    return '{}';
  }

  function read(value: unknown, schemas: unknown[], path: PropertyKey[]): unknown {
    const branches = schemas.flatMap((schema) => branchesOf(schema, root));
    if (branches.length === 0 || path.length > limits.jsonDepth) return value;
    if (Array.isArray(value)) return value.map((item, at) => read(item, itemSchemas(branches, at), [...path, at]));
    if (isRecord(value)) {
      const fields = Object.entries(value);
      return Object.fromEntries(
        fields.map(([key, item]) => [key, read(item, fieldSchemas(branches, key), [...path, key])]),
      );
    }
    const types = branches.flatMap(typesOf);
    const meant = typeof value === 'string' && !types.includes('string') ? valueIn(value) : undefined;
    if (!meant || !types.includes(meant.type)) return value;
    notes.push(`${z.core.toDotPath(path) || 'the arguments'} as ${NAMES[meant.type]}, not text`);
    return read(meant.value, branches, path);
  }

  const earlier = notes.length;
  const meant = read(parsed(written), [root], []);
  return notes.length > earlier ? JSON.stringify(meant) : written;
}

const NAMES = { number: 'a number', boolean: 'true or false', null: 'null', array: 'a list', object: 'an object' };

function valueIn(text: string): { value: unknown; type: keyof typeof NAMES } | undefined {
  const value = parsed(text);
  if (value === null) return { value, type: 'null' };
  if (Array.isArray(value)) return { value, type: 'array' };
  if (isRecord(value)) return { value, type: 'object' };
  if (typeof value === 'boolean') return { value, type: 'boolean' };
  const digits = text.trim();
  if (!PLAIN_NUMBER.test(digits) || MAYBE_THOUSANDS.test(digits)) return undefined;
  const isExact = String(Number(digits)) === (digits.includes('.') ? digits.replace(/\.?0+$/, '') : digits);
  return isExact ? { value, type: 'number' } : undefined;
}

function fieldSchemas(branches: JsonSchema[], key: string): unknown[] {
  return branches
    .filter((branch) => typesOf(branch).includes('object'))
    .flatMap(({ properties, additionalProperties, patternProperties }) => {
      if (properties && Object.hasOwn(properties, key)) return [properties[key]];
      // A branch that lists no fields takes any value, and so does one whose patterns might fit.
      return patternProperties ? [true] : [additionalProperties || (properties ? [] : true)].flat();
    });
}

function itemSchemas(branches: JsonSchema[], index: number): unknown[] {
  return branches
    .filter((branch) => typesOf(branch).includes('array'))
    .map(({ prefixItems, items, additionalItems }): unknown => {
      if (Array.isArray(prefixItems)) return prefixItems[index] ?? items ?? true;
      return (Array.isArray(items) ? (items[index] ?? additionalItems) : items) ?? true;
    });
}

/** Undefined unless it could be written back unchanged. */
function parsed(text: string): unknown {
  try {
    return roundingIn(text) ? undefined : toJson(JSON.parse(text), 'The call');
  } catch {
    return undefined;
  }
}

/** Never repairs: a repair turns `{"amount": 12` into a valid, wrong amount. */
export function parseArguments(text: string): Checked<Record<string, Json>> {
  try {
    const parsed: unknown = JSON.parse(text);
    const rounding = roundingIn(text);
    if (rounding) return { ok: false, problem: `${rounding}.` };
    if (isRecord(parsed)) return { ok: true, value: toJson(parsed, 'The call') as Record<string, Json> };
  } catch (error) {
    if (!(error instanceof SyntaxError)) return { ok: false, problem: describeError(error) };
  }
  return { ok: false, problem: `The arguments are not a JSON object: ${clip(text, 200)}.` };
}
