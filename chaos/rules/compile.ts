import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { compileExpression, type Expression } from '../../policies/language/expression.ts';
import { type Path, YamlSource } from '../../policies/language/yaml-source.ts';
import { type Fault, TARGETS, type Target } from '../../src/define/fault.ts';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { readTextFile } from '../../src/files/text-file.ts';
import { limits } from '../../src/limits.ts';
import { BUILT_IN_FAULTS } from '../faults/built-in.ts';
import { CONDITION_VARIABLES, toCel } from './condition.ts';
import { type FaultRule, type RuleSource, selectorOf } from './rule.ts';

const SHARE = 'Write a number from 0 to 1, such as 0.15 for 15%.';
const probability = z.number(SHARE).min(0, SHARE).max(1, SHARE).optional();
const severity = z.enum(['high', 'medium', 'low']).optional();
const name = z.union([z.string().min(1).max(limits.idChars), z.int().transform(String)]);
const count = z.int().min(1).optional();

const ruleSchema = z.strictObject({
  id: name.optional(),
  group_id: name.optional(),
  target: z.string().optional(),
  at: z.string().trim().min(1).max(4000).optional(),
  draws_of_run: count,
  condition: z.union([z.string().trim().min(1).max(4000), z.boolean()]).optional(),
  inject: z.looseObject({ type: z.string(), probability, severity }),
  probability,
  schedule: z
    .union(
      [z.enum(['always', 'once']), z.strictObject({ nth: count, burst: count })],
      'Write always, once, { burst: 3 } or { nth: 2 }.',
    )
    .optional(),
  severity,
  description: z.string().optional(),
});
const fileSchema = z.array(ruleSchema, 'A rule file is a list, with "- " before each rule.').max(limits.drillRules);

export async function loadRules(file: string, ownFaults: readonly Fault[] = []): Promise<FaultRule[]> {
  const text = await readTextFile(file).catch((error: unknown) => {
    throw new BelayError('invalid_file', `${file} cannot be read: ${describeError(error)}.`, {
      fix: 'Check the path.',
    });
  });
  return compileRuleFile({ file, text }, ownFaults);
}

export function compileRules(rules: readonly unknown[], ownFaults: readonly Fault[] = []): FaultRule[] {
  return compileRuleFile({ file: 'rules', text: JSON.stringify(rules, null, 1) }, ownFaults);
}

const lately = new LRUCache<string, { ownFaults: readonly Fault[]; rules: FaultRule[] }>({ max: 200 });

/** For a worker, which needs a run's rules in each activity. Compiling a pack takes longer than most of those. */
export function compileOnce(given: readonly unknown[], ownFaults: readonly Fault[]): FaultRule[] {
  const key = JSON.stringify(given);
  const known = lately.get(key);
  if (known?.ownFaults === ownFaults) return known.rules;
  const rules = compileRules(given, ownFaults);
  lately.set(key, { ownFaults, rules });
  return rules;
}

/** Throws `invalid_file` with every problem and its line. */
function compileRuleFile(given: { file: string; text: string }, ownFaults: readonly Fault[]): FaultRule[] {
  const file = new YamlSource({ ...given, code: 'invalid_file' });
  const faults = [...ownFaults, ...BUILT_IN_FAULTS];
  const rules = file.parse(fileSchema).flatMap((written, index) => compileRule(file, index, written, faults) ?? []);
  for (const [index, { id }] of rules.entries()) {
    if (rules.findIndex((other) => other.id === id) < index)
      file.report([index, 'id'], `Two rules have the id "${id}".`);
  }
  file.throwProblems();
  return rules.map((rule) => {
    const members = rule.group === undefined ? [rule] : rules.filter(({ group }) => group === rule.group);
    return { ...rule, probability: Math.min(...members.map((member) => member.probability)) };
  });
}

function compileRule(
  file: YamlSource,
  index: number,
  written: z.output<typeof ruleSchema>,
  faults: Fault[],
): FaultRule | undefined {
  const refuse = (path: Path, what: string, given: unknown, choices: readonly string[]): undefined => {
    const problem = given === undefined ? `The ${what} is missing` : `There is no ${what} ${JSON.stringify(given)}`;
    file.report([index, ...path], `${problem}. Use one of: ${[...new Set(choices)].join(', ')}.`);
  };
  const { type, probability: innerProbability, severity: innerSeverity, ...inject } = written.inject;
  const selector = selectorOf(type);
  const { [selector]: chosen, ...given } = inject;
  const targets = Object.keys(TARGETS);
  if (written.target !== undefined && !targets.includes(written.target))
    return refuse(['target'], 'target', written.target, targets);
  const ofType = faults.filter((fault) => fault.type === type);
  if (ofType.length === 0)
    return refuse(
      ['inject', 'type'],
      'type',
      type,
      faults.map((fault) => fault.type),
    );
  const fault = ofType.find((candidate) => candidate.name === chosen);
  if (!fault)
    return refuse(
      ['inject', selector],
      selector,
      chosen,
      ofType.map((candidate) => candidate.name),
    );
  const target = (written.target ?? fault.targets[0]) as Target;
  if (!fault.targets.includes(target)) {
    file.report(
      [index, 'target'],
      `"${fault.name}" does not act on ${target}. Use one of: ${fault.targets.join(', ')}.`,
    );
  }
  if (innerProbability !== undefined && (written.probability ?? innerProbability) !== innerProbability) {
    file.report([index, 'probability'], 'The rule and its inject give different probabilities. Keep one.');
  }

  const id = written.id ?? String(index + 1);
  const { schedule = 'always' } = written;
  const { nth = 1, burst = 1 } = typeof schedule === 'string' ? {} : schedule;
  return {
    ...{ id, target, fault, source: { ...(written as RuleSource), id, target } },
    params: file.parseAt([index, 'inject'], fault.params ?? z.strictObject({}), given),
    condition: compileCondition(file, [index, 'condition'], written.condition),
    group: written.group_id,
    probability: written.probability ?? innerProbability ?? 1,
    from: nth,
    times: schedule === 'always' ? Infinity : burst,
    isSevere: (written.severity ?? innerSeverity) === 'high',
  };
}

function compileCondition(file: YamlSource, path: Path, condition: string | boolean = true): Expression | undefined {
  if (condition === true) return undefined;
  const compiled = compileExpression(toCel(String(condition)), CONDITION_VARIABLES);
  if (compiled.ok) return compiled.value;
  const { unknownVariable, problem } = compiled;
  const variables = `There is no variable "${unknownVariable}". Use one of: ${CONDITION_VARIABLES.join(', ')}.`;
  file.report(path, unknownVariable ? variables : `In "${condition}": ${problem}`);
  return undefined;
}
