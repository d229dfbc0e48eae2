// The packs, the targets and the built-in faults.
import { BUILT_IN_FAULTS, hooksOf } from '../../chaos/faults/built-in.ts';
import { DEFAULT_PACKS, PACK_DESCRIPTIONS, PACK_NAMES } from '../../chaos/rules/packs.ts';
import { selectorOf } from '../../chaos/rules/rule.ts';
import type { Fault } from '../../src/define/fault.ts';
import { type JsonSchema, jsonSchemaOf } from '../../src/values/schema.ts';
import { blocks, code, codes, grouped, table } from './markdown.ts';

/** The page's opening lists the values of these. */
const EXPLAINED = ['on', 'point'];

function parametersOf({ params }: Fault): string {
  const fields = Object.entries((params && jsonSchemaOf(params).properties) ?? {}) as [string, JsonSchema][];
  const described = fields.map(([name, field]) => {
    const hasChoices = Array.isArray(field.enum) && !EXPLAINED.includes(name);
    const choices = hasChoices ? `: ${(field.enum as string[]).map(code).join(' or ')}` : '';
    return `${code(name)}${choices}${'default' in field ? ` (${JSON.stringify(field.default)})` : ''}`;
  });
  return described.join(', ');
}

/** The targets that most faults of a type share are said once, above its table. */
function sectionOf([type, faults]: [string, Fault[]]): string {
  const targetsOf = ({ targets }: Fault): string => `Targets: ${codes(targets)}.`;
  const [usual] = grouped(faults, targetsOf).sort(([, a], [, b]) => b.length - a.length)[0] ?? [];
  const rows = faults.map((fault) => {
    const description = fault.description.replace(/\b[a-z]+(_[a-z]+)+\b/g, code);
    const targets = targetsOf(fault) === usual ? '' : ` ${targetsOf(fault)}`;
    return [code(fault.name), description + targets, parametersOf(fault)];
  });
  return blocks(`### ${code(type)}`, usual, table([code(selectorOf(type)), 'What happens', 'Parameters'], rows));
}

export function faultsPage(): string {
  const { targets, points } = hooksOf([]);
  const packs = PACK_NAMES.map((name) => {
    const isDefault = DEFAULT_PACKS.some((pack) => pack === name);
    return [code(name), isDefault ? 'Yes' : 'No', PACK_DESCRIPTIONS[name]];
  });
  const places = Object.entries(targets).map(([name, where]) => [code(name), where]);
  return blocks(
    '## Packs',
    table(['Pack', 'By default', 'Faults'], packs),
    '## Targets',
    table(['Target', 'Where a fault acts'], places),
    `The points of ${code('worker')}, each just after what it names, are ${codes(points)}.`,
    '## Faults by type',
    ...grouped(BUILT_IN_FAULTS, ({ type }) => type).map(sectionOf),
  );
}
