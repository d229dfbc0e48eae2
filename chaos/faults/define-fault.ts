import { DefinitionChecks } from '../../src/define/checks.ts';
import { type Fault, TARGETS, type Target } from '../../src/define/fault.ts';

const OPTIONS = [
  'type',
  'name',
  'description',
  'targets',
  'params',
  'applies',
  'around',
  'alter',
  'kills',
  'hitsAll',
  'lingersMs',
];

/** Defines a fault of your own, for the config's `faults`. It needs either `around` or `alter`. */
export function defineFault<Params = unknown>(fault: Fault<Params>): Fault {
  const checks = new DefinitionChecks('Fault', fault.name);
  checks.options(fault, OPTIONS);
  checks.name(fault.type);
  checks.optionalSchemas({ params: fault.params });
  if (!Array.isArray(fault.targets) || fault.targets.length === 0)
    checks.fail('targets must be a list of one or more.');
  for (const target of fault.targets) checks.oneOf('targets', target, Object.keys(TARGETS) as Target[]);
  if (!fault.around === !fault.alter) checks.fail('it needs either around or alter.');
  return fault as Fault;
}
