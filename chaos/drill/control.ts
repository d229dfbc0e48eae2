import type { RuleSource } from '../rules/rule.ts';
import type { Drill } from './definition.ts';

/** It fires before the model's first word, so that its runs are judged just as those with a real fault are. */
const HARMLESS: RuleSource = {
  id: 'control',
  target: 'llm_request',
  schedule: 'once',
  inject: { type: 'timing_fault', fault: 'api_latency_spike', latency_ms: 0 },
};

/** The same drill with a fault that changes nothing. Whatever it blames on that fault is a false alarm. */
export function asControl(drill: Drill): Drill {
  return { ...drill, name: `${drill.name ?? drill.flow} (control)`, rules: [HARMLESS], packs: [] };
}
