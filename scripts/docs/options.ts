// The options of the public functions, from their types and the comments on them.
import type { ESTree } from 'vite';
import { blocks, code, codes, link, table } from './markdown.ts';
import { commentOn, declarationOf, type Source, sourceOf } from './source.ts';

/** A function, or a type that several options share or that a list holds, which is then given a heading. */
type Section = [file: string, name: string, heading?: string];

const BY_PACKAGE: Record<string, Section[]> = {
  'belay-agents': [
    ['src/define/tool.ts', 'tool'],
    ['src/define/action.ts', 'action'],
    ['src/define/action.ts', 'IfUnknown', 'ifUnknown'],
    ['src/define/throttle.ts', 'Throttle', 'throttle'],
    ['src/define/agent.ts', 'agent'],
    ['src/define/verifier.ts', 'verifier'],
    ['src/models/function-model.ts', 'functionModel'],
    ['src/memory/memory.ts', 'memory'],
    ['src/define/flow.ts', 'flow'],
    ['src/define/steps.ts', 'each'],
    ['src/guards/grounded.ts', 'grounded'],
    ['src/guards/confirmed.ts', 'confirmed'],
    ['src/guards/fresh.ts', 'fresh'],
    ['src/guards/read-first.ts', 'readFirst'],
    ['src/define/config.ts', 'defineConfig'],
    ['src/define/config.ts', 'ModelOptions', 'models'],
    ['src/define/config.ts', 'Schedule', 'schedules'],
    ['src/define/config.ts', 'Webhook', 'webhooks'],
    ['src/define/config.ts', 'Candidate', 'candidates'],
    ['src/define/config.ts', 'Monitor', 'monitors'],
  ],
  'belay-agents/mcp': [
    ['src/adapters/mcp/server.ts', 'mcpServer'],
    ['src/adapters/mcp/options.ts', 'McpActionOptions', 'MCP tools and actions'],
  ],
  'belay-agents/client': [['src/api/client.ts', 'createClient']],
  'belay-agents/chat': [['src/chat/index.ts', 'chatHandler']],
  'belay-agents/testing': [['app/testing/local.ts', 'startLocal']],
  'belay-agents/chaos': [
    ['chaos/drill/definition.ts', 'defineDrill'],
    ['chaos/faults/define-fault.ts', 'defineFault'],
    ['chaos/inject/chaos-interceptor.ts', 'chaosInterceptor'],
  ],
  'belay-agents/worker': [
    ['app/worker/index.ts', 'startWorker'],
    ['app/worker/plugin.ts', 'belayPlugin'],
  ],
};
const SECTIONS = Object.values(BY_PACKAGE).flat();

/** Types whose members are listed below the option that has them, as `limits.turns` is. */
const NESTED = /(Options|Limits|Settings|Price)$/;

/** Plain words for types whose names would tell a reader little. Most are type parameters. */
const WORDS: [RegExp, string][] = [
  [/^z\.ZodType$|Schema$|^Receipt$/, 'zod schema'],
  [/^(Name|Start|PackName|Target|WebhookEventType)$/, 'string'],
  [/^(Record|Steps|NoInfer|Strings)$/, 'object'],
  [/^(ForRun|Check)$/, 'function'],
  [/^Transactional$/, 'boolean'],
  [/^Proposed$/, 'Action'],
  [/^RuleSource$/, 'rule'],
  [/^Scenario$/, 'input'],
  [/^Duration$/, 'duration'],
];

interface Option {
  name: string;
  isRequired: boolean;
  source: Source;
  member: ESTree.TSPropertySignature | ESTree.TSMethodSignature;
}

const textOf = ({ text }: Source, { start, end }: ESTree.Span): string => text.slice(start, end);

/** The members of an object type, through `extends`, unions, intersections, `Pick`, `Omit` and `Partial`. */
function optionsIn(source: Source, node: ESTree.Node | null | undefined): Option[] {
  const inAll = (nodes: ESTree.Node[]): Option[] => nodes.flatMap((inner) => optionsIn(source, inner));
  switch (node?.type) {
    case 'TSPropertySignature':
    case 'TSMethodSignature':
      return [{ name: textOf(source, node.key), isRequired: !node.optional, source, member: node }];
    case 'TSTypeLiteral':
      return inAll(node.members);
    case 'TSInterfaceDeclaration':
      return inAll([...node.body.body, ...node.extends]);
    case 'TSTypeAliasDeclaration':
    case 'TSParenthesizedType':
      return optionsIn(source, node.typeAnnotation);
    case 'TSIntersectionType':
      return inAll(node.types);
    case 'TSUnionType':
      return inAll(node.types).map(optional);
    case 'TSTypeReference':
    case 'TSInterfaceHeritage':
      return optionsOfNamed(source, 'typeName' in node ? node.typeName : node.expression, node.typeArguments?.params);
    default:
      return [];
  }
}

const optional = (option: Option): Option => ({ ...option, isRequired: false });

function optionsOfNamed(source: Source, named: ESTree.Node, [inner, keys]: ESTree.TSType[] = []): Option[] {
  const name = textOf(source, named);
  if (name === 'Partial') return optionsIn(source, inner).map(optional);
  if (keys && (name === 'Pick' || name === 'Omit')) {
    const listed = textOf(source, declarationOf(source, textOf(source, keys))?.node ?? keys);
    return optionsIn(source, inner).filter((option) => listed.includes(`'${option.name}'`) === (name === 'Pick'));
  }
  const declared = declarationOf(source, name);
  return declared ? optionsIn(declared.source, declared.node) : [];
}

const alternativesOf = (type: ESTree.TSType): ESTree.TSType[] => (type.type === 'TSUnionType' ? type.types : [type]);

const headingOf = (name: string): string | undefined => SECTIONS.find((section) => section[1] === name)?.[2];

/** An object that is written in place is nested if it has comments. Otherwise its type shows its fields. */
function nestedIn(source: Source, type: ESTree.TSType): Option[] {
  const name = type.type === 'TSTypeReference' ? textOf(source, type.typeName) : '';
  if (type.type !== 'TSTypeLiteral' && (!NESTED.test(name) || headingOf(name))) return [];
  const options = optionsIn(source, type);
  return name || options.some(({ member }) => commentOn(source, member)) ? options : [];
}

function typeInWords(source: Source, type: ESTree.TSType): string {
  if (nestedIn(source, type).length > 0) return 'object';
  switch (type.type) {
    case 'TSUnionType':
      return [...new Set(type.types.map((inner) => typeInWords(source, inner)))].join(' or ');
    case 'TSTypeOperator':
    case 'TSParenthesizedType':
      return typeInWords(source, type.typeAnnotation);
    case 'TSArrayType':
      return `list of ${typeInWords(source, type.elementType)}`;
    case 'TSFunctionType':
      return 'function';
    case 'TSLiteralType':
      return code(textOf(source, type));
    case 'TSTypeLiteral': {
      const fields = optionsIn(source, type).map(({ name, isRequired }) => (isRequired ? name : `${name}?`));
      return code(`{ ${fields.join(', ')} }`);
    }
    case 'TSTypeReference': {
      const name = textOf(source, type.typeName);
      const heading = headingOf(name);
      return heading ? link(heading, heading) : (WORDS.find(([names]) => names.test(name))?.[1] ?? name);
    }
    default:
      return textOf(source, type);
  }
}

function rowsOf({ name, isRequired, source, member }: Option, prefix = ''): string[][] {
  const comment = commentOn(source, member);
  if (!comment) throw new Error(`${source.path}: the option "${prefix}${name}" needs a doc comment.`);
  const type = member.type === 'TSPropertySignature' ? member.typeAnnotation?.typeAnnotation : undefined;
  const label = `${code(prefix + name)}${isRequired ? ' (required)' : ''}`;
  const nested = type ? alternativesOf(type).flatMap((alternative) => nestedIn(source, alternative)) : [];
  return [
    [label, type ? typeInWords(source, type) : 'function', comment],
    ...nested.flatMap((option) => rowsOf(option, `${prefix}${name}.`)),
  ];
}

/** `listedUnder` has the heading of each option that an earlier section has listed, so that it is only linked to. */
export function sectionOf(file: Source, name: string, heading: string, listedUnder: Map<string, string>): string {
  const declared = declarationOf(file, name);
  if (!declared?.comment) throw new Error(`${file.path} has no "${name}" with a doc comment.`);
  const { source, node, comment } = declared;
  const parameter = node.type === 'FunctionDeclaration' ? node.params.at(-1) : undefined;
  const typed = parameter?.type === 'AssignmentPattern' ? parameter.left : parameter;
  const options = optionsIn(source, typed && 'typeAnnotation' in typed ? typed.typeAnnotation?.typeAnnotation : node);
  if (options.length === 0) throw new Error(`${file.path}: found no options of "${name}".`);

  const idOf = (option: Option): string => `${option.source.path}:${option.member.start}`;
  const own = options.filter((option) => !listedUnder.has(idOf(option)));
  const shared = options.filter((option) => !own.includes(option));
  const other = shared[0] && listedUnder.get(idOf(shared[0]));
  for (const option of own) listedUnder.set(idOf(option), heading);
  return blocks(
    `### ${heading}`,
    comment,
    table(
      ['Option', 'Type', 'Meaning'],
      own.flatMap((option) => rowsOf(option)),
    ),
    other && `It also takes ${codes(shared.map((option) => option.name))}, as ${link(other, other)} does.`,
  );
}

export function optionsPage(): string {
  const listedUnder = new Map<string, string>();
  const packages = Object.entries(BY_PACKAGE).map(([entryPoint, sections]) =>
    blocks(
      `## ${code(entryPoint)}`,
      ...sections.map(([file, name, heading = name]) => sectionOf(sourceOf(file), name, heading, listedUnder)),
    ),
  );
  const contents = SECTIONS.map(([, name, heading = name]) => link(heading, heading));
  return blocks(contents.join(' · '), ...packages);
}
