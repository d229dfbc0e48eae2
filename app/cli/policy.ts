import { type Command, InvalidArgumentError, Option } from 'commander';
import type { z as Zod } from 'zod';
import type { Explanation, Question, RuleOutcome } from '../../policies/explain.ts';
import { watchNotice } from '../../src/api/watching.ts';
import { formatDuration } from '../../src/time/duration.ts';
import { configOption, jsonArgument, jsonOption } from './options.ts';
import { print, printJson } from './terminal.ts';

interface ExplainOptions extends Omit<Question, 'name' | 'roles'> {
  role?: string[];
  config: string;
  policy?: string;
  json?: boolean;
}

/** Loaded once this command is chosen, so that no other waits for it. */
let z: typeof Zod;

const actorSchema = (): Zod.ZodType =>
  z.strictObject({
    id: z.string(),
    roles: z.array(z.string()).default([]),
    tenant: z.string().optional(),
    attributes: z.record(z.string(), z.unknown()).optional(),
  });

export function addPolicyCommands(program: Command): void {
  const actor = argument(actorSchema, '{"id":"ada","roles":["customer"]}, with "tenant" and "attributes" if needed');
  const totals = argument(() => z.record(z.string(), z.number()), '{"refunded":9000}');
  const role = new Option('--role <role>', 'a role of the actor, if the rules need nothing else of it; may be repeated')
    .argParser((text, earlier?: string[]) => [...(earlier ?? []), ...text.split(',').map((part) => part.trim())])
    .conflicts('actor');
  program
    .command('policy')
    .description('find out what the policy would decide, and why')
    .hook('preSubcommand', async () => void ({ z } = await import('zod')))
    .command('explain')
    .description("say which rule decides a call or an agent's message. It runs nothing, and needs no running Belay")
    .argument('<name>', 'the name of a tool, an action or an agent')
    .option('--input <json>', 'the arguments of the call, or the input of the agent', json)
    .option('--agent <name>', 'the agent that makes the call (default: one that has the tool or action)')
    .option('--flow <name>', 'the flow in which the call is made (default: one in which it can be)')
    .option('--actor <json>', 'whom the run works for, such as {"id":"ada","roles":["customer"]}', actor)
    .addOption(role)
    .option('--before <json>', "what the action's snapshot has read", json)
    .option('--output <json>', 'the message that the agent hands on', json)
    .option('--run-input <json>', 'the input that the run was started with', json)
    .option('--subject <subject>', 'what the run is about, such as a ticket')
    .option(
      '--totals <json>',
      'the totals with this call added, such as {"refunded":9000} (default: this call alone)',
      totals,
    )
    .option('--confidence <number>', 'how sure the model says that it is, from 0 to 1', confidence)
    .option('--read-only', 'assume that the run may not write')
    .addOption(configOption())
    .option('--policy <file>', 'use this policy file instead of the one that the config names')
    .addOption(jsonOption())
    .action(async (name: string, options: ExplainOptions) => {
      const [{ loadDeployment }, { explain }] = await Promise.all([
        import('../process/load-config.ts'),
        import('../../policies/explain.ts'),
      ]);
      const { catalog, policy } = await loadDeployment(options.config, options.policy);
      const explanation = await explain(catalog, policy, { ...options, name, roles: options.role });
      if (options.json) printJson(explanation);
      else print(explanationLines(explanation));
    });
}

function json(text: string): unknown {
  // Commander turns a null into an empty string.
  if (text.trim() === 'null') throw new InvalidArgumentError('It must not be null. Use {} for a value with no fields.');
  return jsonArgument(text);
}

function argument<T>(schema: () => Zod.ZodType<T>, example: string): (text: string) => T {
  return (text) => {
    const result = schema().safeParse(jsonArgument(text));
    if (result.success) return result.data;
    throw new InvalidArgumentError(`It must look like ${example}.`);
  };
}

function confidence(text: string): number {
  if (/^\d*\.?\d+$/.test(text) && Number(text) <= 1) return Number(text);
  throw new InvalidArgumentError('It must be a number from 0 to 1, such as 0.7.');
}

function explanationLines(explanation: Explanation): string[] {
  const { name, agent, flow, policy, verdict, rules, reviews, needs, assumed, guards, watching, ifEnforced } =
    explanation;
  const section = (title: string, lines: string[]): string[] =>
    lines.length > 0 ? ['', title, ...lines.map((line) => `  ${line}`)] : [];
  const flags = new Set(needs.map(flagFor));
  return [
    decisionLine(explanation),
    `${name === agent ? 'The message' : name} from ${agent}, in the flow ${flow}, under policy ${policy}`,
    ...(watching && ifEnforced ? ['', watchNotice(watching), `If enforced: ${decisionLine(ifEnforced)}`] : []),
    ...section('Rules', rules.length > 0 ? rules.flatMap(ruleLines) : ['none']),
    ...section(
      'Reviews',
      reviews.map(
        ({ rule, by, withinMs, otherwise }) =>
          `${by}, within ${formatDuration(withinMs)} or else ${otherwise} (${rule})`,
      ),
    ),
    ...section('Not given', needs.length > 0 ? [`${needs.join(', ')}. Add ${[...flags].join(', ')}.`] : []),
    ...section('Assumed', assumed),
    ...section('Guards that were not run, and may still stop it', verdict === 'deny' ? [] : guards),
  ];
}

export function decisionLine({ verdict, decidedBy, reason }: Required<Explanation>['ifEnforced']): string {
  if (!decidedBy) return `${verdict.toUpperCase()}: ${reason}`;
  const { kind, name } = decidedBy;
  // Some of the gate's reasons begin with the rule or total, which this line has just named.
  const why = reason.replace(/^(?:Rule|The rule|The total) "(.*?)"/, (words, named) => (named === name ? 'It' : words));
  return `${verdict.toUpperCase()} (${[kind, name].join(' ').trim()}): ${why}`;
}

function ruleLines({ id, when, effect, watched, outcome, values, problem, needs }: RuleOutcome): string[] {
  const details = [
    ...Object.entries(values).map(([field, value]) => `${field} = ${JSON.stringify(value)}`),
    ...(problem ? [`${problem}, which counts as fired`] : []),
    ...(needs ? [`needs ${needs.join(', ')}`] : []),
  ];
  const condition = when === 'true' ? 'always' : `when ${when.replace(/\s*\n\s*/g, ' ')}`;
  const heading = `${outcome.padEnd(7)}  ${id}${watched ? ' (watched)' : ''}: ${effect} ${condition}`;
  return [heading, ...details.map((line) => `${' '.repeat(11)}${line}`)];
}

function flagFor(field: string): string {
  if (field === 'actor.roles') return '--role';
  return field === 'runInput' ? '--run-input' : `--${field.split('.')[0]}`;
}
