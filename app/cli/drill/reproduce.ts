// The options that a finding's commands are made of: one input, rules on the command line, and a case to write.
import { mkdir, writeFile } from 'node:fs/promises';
import { basename, dirname, extname, relative } from 'node:path';
import { Document } from 'yaml';
import type { Drill } from '../../../chaos/drill/definition.ts';
import { nameOf } from '../../../chaos/drill/trials.ts';
import { commandLine } from '../../../chaos/findings/commands.ts';
import { compileRules } from '../../../chaos/rules/compile.ts';
import type { RuleSource } from '../../../chaos/rules/rule.ts';
import type { Fault } from '../../../src/define/fault.ts';
import { BelayError, describeError } from '../../../src/errors/errors.ts';
import { limits } from '../../../src/limits.ts';
import { suggest } from '../../../src/values/text.ts';
import { print, printError, show } from '../terminal.ts';

export interface ReproductionChoices {
  only?: string;
  rule?: string[];
  case?: string;
}

/** The options that say which drill it is, and not which faults it injects or where its report goes. */
interface Choices
  extends Partial<Record<'config' | 'drill' | 'flow' | 'inputs' | 'url' | 'name' | 'recording', string>> {
  deadline?: number;
  seed?: number;
  json?: boolean;
}

const DEFAULT_CONFIG = 'belay.config.ts';

/** The drill with just that input and those rules. */
export function narrowed(drill: Drill, { only, rule }: ReproductionChoices, faults?: readonly Fault[]): Drill {
  const rules = rule && { rules: rule.map((text) => ruleIn(text, faults)), packs: undefined };
  if (only === undefined) return { ...drill, ...rules };
  const names = drill.inputs.map(nameOf);
  const index = names.includes(only) ? names.indexOf(only) : Number(only) - 1;
  const scenario = drill.inputs[index];
  if (!scenario)
    throw new BelayError('invalid_usage', `The drill has no input "${only}".`, { fix: suggest(only, names) });
  return { ...drill, ...rules, inputs: [{ ...scenario, name: nameOf(scenario, index) }] };
}

function ruleIn(text: string, faults?: readonly Fault[]): RuleSource {
  try {
    const rule = JSON.parse(text) as RuleSource;
    compileRules([rule], faults);
    return rule;
  } catch (error) {
    const problem = describeError(error).replace(/rules:\d+:\d+: /g, '');
    throw new BelayError('invalid_usage', `A --rule cannot be read: ${problem}`, {
      fix: 'Give one rule of a rule file as JSON, in single quotes.',
    });
  }
}

export function argumentsOf({ config, drill, flow, inputs, deadline, url, seed, name, recording }: Choices): string[] {
  return asArguments({
    config: config === DEFAULT_CONFIG ? undefined : config,
    ...{ drill, flow, inputs, url, recording },
    // A recording keeps a drill's replies under its name.
    name: recording && name,
    deadline: deadline && `${deadline}ms`,
    seed: seed === 1 ? undefined : seed,
  });
}

function asArguments(options: Record<string, string | number | undefined>): string[] {
  return Object.entries(options).flatMap(([name, value]) => (value === undefined ? [] : [`--${name}`, `${value}`]));
}

const HEADING = ' From a finding of a drill. It fails while these faults make the run wrong or stuck.';

export async function writeCase(file: string, drill: Drill, choices: Choices): Promise<void> {
  const { flow, inputs, rules, deadline } = drill;
  const [scenario, ...others] = inputs;
  if (!scenario || others.length > 0 || !rules) {
    const fix = 'Add --case to the command of a finding, which has --only and --rule.';
    throw new BelayError('invalid_usage', 'A case has one input, and rules of its own.', { fix });
  }
  if (!/\.ya?ml$/i.test(file))
    throw new BelayError('invalid_usage', `The case is written as YAML, and not to ${file}.`, {
      fix: 'End its name in .yaml.',
    });
  const hasWorld = (['setup', 'observe', 'invariants', 'ignore'] as const).some((part) => drill[part] !== undefined);
  const document = new Document(
    {
      ...{ name: basename(file, extname(file)).slice(0, limits.idChars), class: 'abnormal', flow },
      world: hasWorld && choices.drill ? relative(dirname(file), choices.drill).replaceAll('\\', '/') : undefined,
      ...Object.fromEntries(Object.entries(scenario).filter(([key]) => key !== 'name')),
      seed: choices.seed === 1 ? undefined : choices.seed,
      deadline: typeof deadline === 'number' ? `${deadline}ms` : deadline,
      faults: rules,
      expect: { verdict: ['recovered', 'escalated', 'failed'] },
    },
    { aliasDuplicateObjects: false },
  );
  document.commentBefore = HEADING;
  try {
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, document.toString({ lineWidth: 120 }), { flag: 'wx' });
  } catch (error) {
    const isThere = (error as NodeJS.ErrnoException).code === 'EEXIST';
    const problem = isThere ? 'is there already.' : `cannot be written: ${describeError(error)}`;
    throw new BelayError('invalid_usage', `${file} ${problem}`, { fix: 'Name another file.' });
  }
  const { config, url } = choices;
  const options = asArguments({ config: config === DEFAULT_CONFIG ? undefined : config, url });
  show(choices, { items: [file] }, () => print(file));
  printError(
    `It fails until the remedy is applied. Run it with: ${commandLine(['npx', 'belay', 'test', file, ...options])}`,
  );
}
