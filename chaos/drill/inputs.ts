import { distance } from 'fastest-levenshtein';
import { BelayError } from '../../src/errors/errors.ts';
import { invalidLine, parseLine, readLines } from '../../src/files/lines.ts';
import { limits } from '../../src/limits.ts';
import { roundingIn } from '../../src/values/exact-numbers.ts';
import { isRecord } from '../../src/values/json.ts';
import { check } from '../../src/values/schema.ts';
import { suggest } from '../../src/values/text.ts';
import { type Scenario, scenarioSchema } from './scenario.ts';

const KEYS = Object.keys(scenarioSchema.shape);

const isNearlyKey = (key: string): boolean =>
  KEYS.some((known) => distance(key.toLowerCase(), known) <= known.length / 3);

const hasInput = (value: unknown): value is Record<string, unknown> => isRecord(value) && 'input' in value;

/** Why a line that is no scenario looks meant as one. Taken as an input, it would run without its script. */
function whyAmbiguous(line: unknown): string | undefined {
  if (Array.isArray(line) && line.length > 0 && line.every(hasInput))
    return "It is a list of inputs. Put each on a line of its own: jq -c '.[]' does so.";
  if (!hasInput(line)) return undefined;
  const others = Object.keys(line).filter((key) => key !== 'input');
  const strange = others.find((key) => !KEYS.includes(key));
  const isMeant = others.some((key) => KEYS.includes(key)) || others.every(isNearlyKey);
  return strange !== undefined && isMeant ? `There is no key "${strange}". ${suggest(strange, KEYS)}` : undefined;
}

/** A line is a run's input, or a scenario if it has the key `input` and no key that a scenario lacks. */
export async function readInputs(
  file: string,
  whyRefused?: (scenario: Scenario) => Promise<string | undefined>,
): Promise<Scenario[]> {
  const scenarios: Scenario[] = [];
  for await (const { number, text } of readLines(file)) {
    if (scenarios.length === limits.drillRuns)
      throw invalidLine(file, number, `A drill may have ${limits.drillRuns} inputs.`);
    const line = parseLine(file, number, text, 'input');
    const rounding = roundingIn(text);
    if (rounding) throw invalidLine(file, number, `${rounding}.`);
    const doubt = whyAmbiguous(line);
    if (doubt) throw invalidLine(file, number, doubt, 'If the whole line is the input, write it as {"input": ...}.');
    const isScenario = hasInput(line) && Object.keys(line).every((key) => KEYS.includes(key));
    const scenario = await check(scenarioSchema, isScenario ? line : { input: line });
    if (!scenario.ok) throw invalidLine(file, number, scenario.problem);
    const refusal = await whyRefused?.(scenario.value);
    if (refusal) throw invalidLine(file, number, refusal);
    scenarios.push({ name: `line ${number}`, ...scenario.value });
  }
  if (scenarios.length > 0) return scenarios;
  throw new BelayError('invalid_file', `${file} holds no input.`, { fix: 'Write one input on each line.' });
}
