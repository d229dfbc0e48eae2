import { isDeepStrictEqual } from 'node:util';
import { agent, functionModel, type ItemResult, type ModelCall, type OutputGuard, type Tool } from 'belay-agents';
import { z } from 'zod';
import { Check, type Dossier, Incident, Reading } from '../messages.ts';
import { finish } from './models.ts';

const Checked = z.union([z.object({ failed: z.string() }), z.object({ reading: Reading })]);

const OVER_A_PERIOD: Check['tool'][] = ['compareMetric', 'searchLogs', 'listReleases'];

/** The period and the scope are the incident's, and not the planner's to choose. */
function callFor({ tool, service, measure }: Check, { scope, since, until }: Incident): ModelCall {
  if (!OVER_A_PERIOD.includes(tool)) return { call: tool, input: { service } };
  return { call: tool, input: { service, scope, since, until, ...(tool === 'compareMetric' && { measure }) } };
}

const runCheck = functionModel({
  name: 'run-check',
  reply({ input, runInput, results: [result] }) {
    if (result) return finish(result.ok ? { reading: result.output } : { failed: result.error.message });
    return callFor(Check.parse(input), Incident.parse(runInput));
  },
});

/** The diagnosis rests on the figures in a reading, so it has to be what the tool returned for this very check. */
const asRead: OutputGuard<Check, z.infer<typeof Checked>> = ({ input, output, evidence, runInput }) => {
  if ('failed' in output) return true;
  const asked = callFor(input, Incident.parse(runInput));
  const isRead = evidence.some((read) =>
    isDeepStrictEqual([read.name, read.input, read.value], [asked.call, asked.input, output.reading]),
  );
  return isRead || `This is not what ${input.tool} returned for the check.`;
};

/** Makes one check. It has reads only. */
export function defineWorker(tools: Tool[]) {
  return agent({
    ...{ name: 'worker', model: runCheck, instructions: '', tools },
    ...{ inputSchema: Check, outputSchema: Checked, guards: { asRead } },
  });
}

/** A check that failed leaves a gap, and never a finding. */
export function dossierOf(checks: Check[], results: ItemResult<z.infer<typeof Checked>>[]): Dossier {
  const dossier: Dossier = { findings: [], missing: [], checks: { planned: checks.length, failed: 0 } };
  for (const [index, { tool, measure }] of checks.entries()) {
    const result = results[index];
    const checked = result?.ok ? result.output : { failed: result?.error.message };
    if ('failed' in checked) {
      dossier.checks.failed++;
      dossier.missing.push(`${tool}${measure ? ` (${measure})` : ''} failed: ${checked.failed}`);
      continue;
    }
    const { findings, missing, edges } = checked.reading;
    dossier.findings.push(...findings.map((finding) => ({ ...finding, tool })));
    dossier.missing.push(...missing);
    if (edges) dossier.edges = [...(dossier.edges ?? []), ...edges];
  }
  return dossier;
}
