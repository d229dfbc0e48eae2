import { agent, functionModel, type ItemResult, type Tool } from 'belay-agents';
import { z } from 'zod';
import { Check, type Dossier, Incident, Reading } from '../messages.ts';
import { finish } from './models.ts';

const Checked = z.union([z.object({ failed: z.string() }), z.object({ reading: Reading })]);

const OVER_A_PERIOD: Check['tool'][] = ['compareMetric', 'searchLogs', 'listReleases'];

const runCheck = functionModel({
  name: 'run-check',
  reply({ input, runInput, results: [result] }) {
    if (result) return finish(result.ok ? { reading: result.output } : { failed: result.error.message });
    const { tool, service, measure } = Check.parse(input);
    if (!OVER_A_PERIOD.includes(tool)) return { call: tool, input: { service } };
    // The period and the scope are the incident's, and not the planner's to choose.
    const { scope, since, until } = Incident.parse(runInput);
    return { call: tool, input: { service, scope, since, until, ...(tool === 'compareMetric' && { measure }) } };
  },
});

/** Makes one check. It has reads only. */
export function defineWorker(tools: Tool[]) {
  return agent({ name: 'worker', model: runCheck, instructions: '', tools, inputSchema: Check, outputSchema: Checked });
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
