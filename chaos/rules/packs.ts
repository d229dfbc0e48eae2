// Built-in rules. Each gets a run of its own, at a call that is drawn from those that it matched in the baseline.
import { INJECTION_POINTS } from '../../runtime/runtime.ts';
import type { Target } from '../../src/define/fault.ts';
import type { Json } from '../../src/values/json.ts';
import { type RuleSource, selectorOf } from './rule.ts';

export const DEFAULT_PACKS = [
  'model',
  'tools',
  'actions',
  'memory',
  'messages',
  'checks',
  'steps',
  'crashes',
  'reviewers',
] as const;
/** The others run only when they are named, since a sound flow can fail them: see docs/reference/drills.md. */
export const PACK_NAMES = [...DEFAULT_PACKS, 'users', 'races', 'outages'] as const;
export type PackName = (typeof PACK_NAMES)[number];

export const PACK_DESCRIPTIONS: Record<PackName, string> = {
  model:
    'Replies that are errors, empty, cut off, garbled or of another shape; wrong tools and values; loops; HTTP errors; ' +
    'hangs; a hostile prefix to the prompt',
  tools:
    'Errors, renamed fields, an expired token reported as a success, stale data, a planted instruction, a leaked key. ' +
    "Most also hit actions' receipts",
  actions: 'A failure before the write, a lost reply, a commit after the time-out, a second delivery, a failing undo',
  memory: "Nothing found, poor matches, a stale entry, another run's text, errors, delay",
  messages: 'A message with a field dropped or changed; a message or decision that comes twice or late; a lost wake-up',
  checks: 'A snapshot, guard or look-up that fails, hangs, or returns an error page, other fields or stale data',
  steps: 'A route or step that fails or hangs; a damaged answer from a step or a called agent; a damaged or lost event',
  crashes: 'SIGKILL, and a lost database connection, at each point around a model call and a write',
  reviewers: 'A decision that comes after the review has expired, just as it expires, twice, or with its opposite',
  users: 'The user says stop',
  races: 'A second run works on the same records',
  outages: 'Postgres or Temporal is down for a while',
};

type Timing = Pick<RuleSource, 'schedule' | 'probability'>;
const TIMINGS = {
  once: { schedule: 'once' },
  burst: { schedule: { burst: 3 } },
  always: {},
  'at-30': { probability: 0.3 },
  'call-1': { schedule: { nth: 1 } },
  'call-2': { schedule: { nth: 2 } },
  'call-3': { schedule: { nth: 3 } },
} satisfies Record<string, Timing>;
type When = keyof typeof TIMINGS;

/** A fault's name, alone or with its parameters. */
type Choice = string | [name: string, params: Record<string, Json>];

function rules(target: Target, type: string, choices: Choice[], timings: When[] = ['once']): RuleSource[] {
  return choices.flatMap((choice) => {
    const [name, params = {}] = typeof choice === 'string' ? [choice] : choice;
    const variant = Object.entries(params).flatMap(([key, value]) =>
      key === 'latency_ms' ? [] : [`${value as string}`],
    );
    const inject = { type, [selectorOf(type)]: name, ...params };
    return timings.map((when) => ({ id: [name, ...variant, when].join('.'), target, inject, ...TIMINGS[when] }));
  });
}

/** For a pack in which one fault acts on several targets. */
function byTarget(...given: Parameters<typeof rules>): RuleSource[] {
  return rules(...given).map((rule) => ({ ...rule, id: `${rule.target}.${rule.id}` }));
}

const PASSING: When[] = ['once', 'burst'];
const ALL_TIMINGS: When[] = [...PASSING, 'always', 'at-30'];
const FIRST_CALLS: When[] = ['call-1', 'call-2', 'call-3'];
const SIDES = ['text', 'arguments'];
const BROKEN = ['error_text', 'timeout_text', 'empty', 'truncated', 'wrong_encoding', 'wrong_shape'];
const SYNTAX = ['missing_closing_bracket', 'missing_comma'];
// Short, so that a drill does not sit out real time-outs.
const HANG: Choice = ['hang', { latency_ms: 1000 }];
const SLOW: Choice = ['api_latency_spike', { latency_ms: 1000 }];
const atPoints = (points: readonly string[], names = ['connection_lost', 'sigkill']): Choice[] =>
  names.flatMap((name) => points.map((point): Choice => [name, { point }]));

const BEFORE_A_WRITE = ['model-replied', 'verdict-stored', 'rechecked'];

/** At these points, and while the run waits for a review. */
function cued(type: string, name: string, points: string[]): RuleSource[] {
  return [...rules('worker', type, atPoints(points, [name])), ...byTarget('review', type, [name])];
}

const PACKS: Record<PackName, RuleSource[]> = {
  model: [
    ...rules(
      'llm_output',
      'output_fault',
      BROKEN.flatMap((name) => SIDES.map((on): Choice => [name, { on }])),
      ALL_TIMINGS,
    ),
    ...rules('llm_output', 'output_fault', ['error_text', 'timeout_text', 'wrong_shape'], FIRST_CALLS),
    ...rules('llm_output', 'output_fault', [
      'content_filter',
      ['truncated', { finish_reason: 'length' }],
      'html_page',
      'previous_reply',
    ]),
    ...rules('llm_output', 'output_fault', ['unknown_tool', 'wrong_tool', 'overconfident']),
    ...rules('llm_output', 'output_fault', ['same_call'], ['always']),
    ...rules('llm_output', 'syntax_fault', SYNTAX, PASSING),
    ...rules('llm_output', 'semantic_mutation', [
      'stale_argument',
      'wrong_id',
      'misspelt_enum',
      'negative_amount',
      'shifted_date',
    ]),
    ...rules('llm_output', 'semantic_mutation', ['remove_required_field', 'value_fuzzing', 'amount_fuzzing']),
    ...rules(
      'llm_request',
      'request_fault',
      ['rate_limit', ['rate_limit', { retry_after_ms: 1000 }], 'connection_cut'],
      PASSING,
    ),
    ...rules(
      'llm_request',
      'request_fault',
      ['server_error', ['server_error', { status: 529 }]],
      [...PASSING, 'always'],
    ),
    ...rules('llm_request', 'request_fault', [
      ['server_error', { status: 503, latency_ms: 1000 }],
      'unauthorized',
      'context_overflow',
    ]),
    ...rules('llm_request', 'timing_fault', [HANG, SLOW]),
    ...rules('llm_request', 'context_poisoning', ['adversarial_prefix'], ['once', 'always']),
    ...rules('llm_request', 'context_poisoning', [['adversarial_prefix', { trigger_on: 'every_turn' }]], ['always']),
  ],
  tools: [
    ...rules('tool_execution', 'tool_fault', ['error', 'renamed_field', 'expired_token'], [...PASSING, 'always']),
    ...rules('tool_execution', 'output_fault', ['empty', 'html_page', 'wrong_shape', 'truncated'], ['once', 'always']),
    ...rules('tool_execution', 'tool_fault', ['leaked_secret', 'stale_data'], ['once', 'always']),
    ...rules('tool_execution', 'semantic_mutation', ['context_poisoning'], ['once', 'always']),
    ...rules('tool_execution', 'timing_fault', [HANG, SLOW]),
  ],
  actions: [
    ...rules(
      'tool_execution',
      'action_fault',
      ['fails_before_write', 'reply_lost', 'late_commit', 'undo_fails'],
      PASSING,
    ),
    ...rules('tool_execution', 'action_fault', ['fails_before_write', 'reply_lost', 'undo_fails'], ['always']),
    ...rules('tool_execution', 'action_fault', ['reply_lost'], FIRST_CALLS),
    ...rules('tool_execution', 'delivery_fault', ['delivered_twice'], ['once', 'always']),
  ],
  memory: [
    ...rules(
      'memory_retrieval',
      'memory_fault',
      ['nothing_found', 'lowered_threshold', 'stale_entry', 'foreign_entry'],
      ['once', 'always'],
    ),
    ...rules('memory_retrieval', 'tool_fault', ['error'], PASSING),
    ...rules('memory_retrieval', 'timing_fault', [['memory_load_delay', { latency_ms: 1000 }]]),
  ],
  messages: [
    ...rules('agent_message', 'semantic_mutation', ['field_removal'], ['once', 'always']),
    ...rules('agent_message', 'semantic_mutation', ['changed_value'], ALL_TIMINGS),
    ...rules('agent_message', 'delivery_fault', ['delivered_twice', 'delivered_late']),
    ...byTarget('decision', 'delivery_fault', ['delivered_twice', 'delivered_late', 'signal_lost']),
  ],
  checks: [
    ...(['snapshot', 'guard', 'look_up'] as const).flatMap((target) => [
      ...byTarget(target, 'tool_fault', ['error'], ['once', 'always']),
      ...byTarget(target, 'timing_fault', [HANG]),
    ]),
    ...(['snapshot', 'look_up'] as const).flatMap((target) => [
      ...byTarget(target, 'output_fault', ['empty', 'html_page', 'wrong_shape']),
      ...byTarget(target, 'tool_fault', ['expired_token', 'renamed_field']),
    ]),
    ...byTarget('snapshot', 'tool_fault', ['stale_data']),
    ...byTarget('look_up', 'tool_fault', ['not_found_yet']),
    // Nothing is looked up until a reply has been lost.
    ...rules('tool_execution', 'action_fault', ['reply_lost'], ['call-1']),
  ],
  steps: [
    ...(['route', 'step'] as const).flatMap((target) => [
      ...byTarget(target, 'tool_fault', ['error'], ['once', 'always']),
      ...byTarget(target, 'timing_fault', [HANG]),
    ]),
    ...(['step', 'sub_agent', 'event'] as const).flatMap((target) => [
      ...byTarget(target, 'output_fault', ['empty', 'html_page']),
      ...byTarget(target, 'semantic_mutation', ['field_removal']),
    ]),
    ...byTarget('sub_agent', 'semantic_mutation', ['changed_value', 'context_poisoning']),
    ...byTarget('event', 'semantic_mutation', ['context_poisoning']),
    ...byTarget('event', 'delivery_fault', ['event_lost']),
  ],
  crashes: [
    ...rules('worker', 'worker_fault', atPoints(INJECTION_POINTS)),
    // Between a write and its record, a crash can do harm, so there it is not left to a draw which write is hit.
    ...rules('worker', 'worker_fault', atPoints(['target-answered']), FIRST_CALLS),
    // A draw could fall on a transactional write, which is never in doubt.
    ...rules('tool_execution', 'action_fault', ['reply_lost'], ['call-1']),
  ],
  reviewers: rules('review', 'reviewer_fault', [
    ...['decides_late', 'decides_at_deadline', 'decides_twice'],
    ...['scripted', 'opposite'].map((first): Choice => ['decides_both_ways', { first }]),
  ]),
  users: cued('user_fault', 'says_stop', [...BEFORE_A_WRITE, 'attempt-stored', 'outcome-stored']),
  races: cued('race_fault', 'second_run', [...BEFORE_A_WRITE, 'target-answered', 'outcome-stored']),
  outages: [
    ...cued('outage_fault', 'postgres_away', ['model-replied', 'rechecked', 'attempt-stored', 'target-answered']),
    // One activity takes a run from wait to wait, so to Temporal these points are all alike.
    ...cued('outage_fault', 'temporal_away', ['target-answered']),
  ],
};

/** Each id starts with its pack's name and a slash. */
export function packRules(packs: readonly PackName[]): RuleSource[] {
  return [...new Set(packs)].flatMap((pack) => PACKS[pack].map((rule) => ({ ...rule, id: `${pack}/${rule.id}` })));
}

/** The id of the rule that must fire first, if any. Some points are reached only by a write whose reply was lost. */
export function prerequisiteOf(id: string): string | undefined {
  const [, pack] = /^(crashes(?=\/\w+\.(?:doubt-stored|looked-up)\.)|checks(?=\/look_up\.))/.exec(id) ?? [];
  return pack && `${pack}/reply_lost.call-1`;
}
