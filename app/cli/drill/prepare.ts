// Turns the options of `belay drill` into a drill. Everything that can be wrong with them is found before a server starts.
import { existsSync } from 'node:fs';
import { z } from 'zod';
import { asControl } from '../../../chaos/drill/control.ts';
import { type Drill, defineDrill } from '../../../chaos/drill/definition.ts';
import { readInputs } from '../../../chaos/drill/inputs.ts';
import type { DrillReport } from '../../../chaos/drill/report.ts';
import { fillIn, type Scenario, scenarioSchema } from '../../../chaos/drill/scenario.ts';
import { compileThresholds } from '../../../chaos/drill/thresholds.ts';
import { loadRules } from '../../../chaos/rules/compile.ts';
import type { PackName } from '../../../chaos/rules/packs.ts';
import { validInput } from '../../../runtime/runs/start.ts';
import type { Deployment } from '../../../runtime/runtime.ts';
import type { Flow } from '../../../src/define/flow.ts';
import { BelayError, describeError } from '../../../src/errors/errors.ts';
import { readTextFile } from '../../../src/files/text-file.ts';
import { outsideFlowName } from '../../../src/record/outside.ts';
import type { Json } from '../../../src/values/json.ts';
import { check } from '../../../src/values/schema.ts';
import { suggest } from '../../../src/values/text.ts';
import { importDefault, loadDeployment } from '../../process/load-config.ts';
import { narrowed, type ReproductionChoices } from './reproduce.ts';

export interface DrillChoices extends ReproductionChoices {
  config: string;
  drill?: string;
  flow?: string;
  inputs?: string;
  ruleFile?: string;
  pack?: PackName[];
  control?: boolean;
  name?: string;
  deadline?: number;
  threshold?: string[];
  baseline?: string;
  url?: string;
}

export async function prepareDrill(
  choices: DrillChoices,
): Promise<{ drill: Drill; deployment?: Deployment; baseline?: DrillReport }> {
  const { config, ruleFile, pack, url } = choices;
  compileThresholds(choices.threshold ?? []);
  // Against a deployment, the config only adds its own faults.
  const deployment = url && !existsSync(config) ? undefined : await loadDeployment(config);
  const written =
    choices.drill === undefined ? undefined : ((await importDefault(choices.drill, 'drill')) as Partial<Drill>);
  const flow = choices.flow ?? written?.flow;
  // A deployment may run other code than this config holds.
  const local = url ? undefined : deployment?.catalog.flow(flow ?? '');
  const refusalOf = async (scenario: Scenario): Promise<string | undefined> => local && whyRefused(local, scenario);
  const inputs = choices.inputs === undefined ? written?.inputs : await readInputs(choices.inputs, refusalOf);
  if (!flow || !inputs) {
    throw new BelayError('invalid_usage', `${flow ? '--inputs' : '--flow'} is missing.`, {
      fix: 'Give --flow and --inputs, or --drill.',
    });
  }
  const outside = [...(deployment?.policy.allowed.keys() ?? [])].filter(
    (agent) => deployment?.catalog.outsideAgents.includes(agent) || flow === outsideFlowName(agent),
  );
  const flows = [...(deployment?.catalog.flows.keys() ?? []), ...outside.map(outsideFlowName)];
  if (!url && !flows.includes(flow))
    throw new BelayError('invalid_usage', `There is no flow "${flow}".`, { fix: suggest(flow, flows) });

  const fromFile = ruleFile === undefined ? undefined : await loadRules(ruleFile, deployment?.catalog.faults);
  if (fromFile?.length === 0)
    throw new BelayError('invalid_file', `${ruleFile} holds no rule.`, { fix: 'Add one, or leave the file out.' });
  const faults = fromFile || pack ? { rules: fromFile?.map(({ source }) => source), packs: pack } : {};
  const { name = written?.name, deadline = written?.deadline } = choices;
  const whole = defineDrill({ ...written, ...faults, flow, inputs, name, deadline });
  const drill = narrowed(whole, choices, deployment?.catalog.faults);
  for (const [index, scenario] of drill.inputs.entries()) {
    const checked = await check(scenarioSchema, scenario, `inputs[${index}]`);
    if (!checked.ok) throw new BelayError('invalid_definition', checked.problem);
    const refusal = await refusalOf(scenario);
    if (refusal) throw new BelayError('invalid_definition', `inputs[${index}].${refusal}`);
  }
  return {
    drill: choices.control ? asControl(drill) : drill,
    deployment,
    baseline: choices.baseline === undefined ? undefined : await readReport(choices.baseline, flow),
  };
}

/** An input that waits for a value of `setup` cannot be judged yet. */
async function whyRefused(flow: Flow, { input }: Scenario): Promise<string | undefined> {
  const filled = fillIn(input, { run: 'd0123456789ab' });
  if (/\{\{\w+\}\}/.test(JSON.stringify(filled))) return undefined;
  return validInput(flow, filled as Json).then(() => undefined, describeError);
}

const earlierReport = z.looseObject({
  ...{ flow: z.string(), seed: z.number(), runs: z.int(), success_rate: z.number(), safe_rate: z.number() },
  ...{ verdicts: z.looseObject({ recovered: z.int() }), rules: z.looseObject({}) },
});

async function readReport(file: string, flow: string): Promise<DrillReport> {
  try {
    const { data: report, error } = earlierReport.safeParse(JSON.parse(await readTextFile(file)));
    if (!report) throw new Error(`its "${error.issues[0]?.path.join('.') || 'flow'}" is missing or of the wrong type`);
    if (report.runs === 0) throw new Error('it has no run');
    if (report.flow !== flow) throw new Error(`it is of the flow "${report.flow}"`);
    return report as unknown as DrillReport;
  } catch (error) {
    throw new BelayError('invalid_file', `${file} is no report to compare with: ${describeError(error)}.`, {
      fix: 'Save one with "belay drill --json".',
    });
  }
}
