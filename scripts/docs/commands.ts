// Every command with its arguments and flags, as commander's help has them.
import { type Command, Help, type Option } from 'commander';
import { program } from '../../app/cli/program.ts';
import { blocks, code, codes, grouped, link, prose } from './markdown.ts';

const help = new Help();

/** A flag that this many commands have, with the same meaning, is explained at the top. */
const COMMON_FROM = 10;

/** A command that has this many of an earlier one's other flags refers to that one. */
const BORROWED_FROM = 2;

/** A group with flags of its own, such as "belay mcp", is a command too. */
function commandsIn(group: Command): Command[] {
  return group.commands.flatMap((command) => {
    const isCommand = command.commands.length === 0 || command.options.length > 0;
    return [...(isCommand ? [command] : []), ...commandsIn(command)];
  });
}

/** "belay drill run" is typed as "belay drill". Commander has no public way to ask for a group's default. */
function nameOf(command: Command): string {
  const { parent } = command;
  if (!parent) return command.name();
  const isDefault = Reflect.get(parent, '_defaultCommandName') === command.name();
  return isDefault ? nameOf(parent) : `${nameOf(parent)} ${command.name()}`;
}

const sentence = (text: string): string => text.replace(/^[a-z]/, (first) => first.toUpperCase());

const flagsOf = (command: Command): Option[] => command.options.filter(({ hidden }) => !hidden);

function itemOf(name: string, meaning: string, isRequired = false): string {
  const text = prose(sentence(meaning.replace(/^\((.*)\)$/, '$1')));
  return `- ${code(name)}${isRequired ? ' (required)' : ''}${text && `: ${text}`}`;
}

const flagItem = (flag: Option): string => itemOf(flag.flags, help.optionDescription(flag), flag.mandatory);

const isAmong = (flags: Option[], flag: Option): boolean => flags.some((other) => flagItem(other) === flagItem(flag));

const namesOf = (flags: Option[]): string => codes(flags.map((flag) => flag.long ?? flag.flags));

/** The earlier command of its group with which it shares the most of these flags. */
function lenderOf(command: Command, flags: Option[]): { name: string; flags: Option[] } | undefined {
  const group = command.parent === program ? [] : (command.parent?.commands ?? []);
  return group
    .slice(0, group.indexOf(command))
    .map((other) => ({ name: nameOf(other), flags: flags.filter((flag) => isAmong(flagsOf(other), flag)) }))
    .filter((other) => other.flags.length >= BORROWED_FROM)
    .sort((a, b) => b.flags.length - a.flags.length)[0];
}

function sectionOf(command: Command, common: Option[]): string {
  const shared = flagsOf(command).filter((flag) => isAmong(common, flag));
  const rest = flagsOf(command).filter((flag) => !shared.includes(flag));
  const explained = rest.filter((flag) => flag.description);
  const lender = lenderOf(command, explained);
  const usage = command
    .usage()
    .replace(/\[(options|command)\]/g, '')
    .trim();
  const about = [
    usage && `${code(`${nameOf(command)} ${usage}`)}:`,
    `${prose(sentence(command.description())).replace(/\.$/, '')}.`,
    shared.length > 0 && `Common flags: ${namesOf(shared)}.`,
  ];
  const items = [
    ...command.registeredArguments
      .filter((argument) => help.argumentDescription(argument))
      .map((argument) => itemOf(argument.name(), help.argumentDescription(argument))),
    ...rest.filter((flag) => !lender?.flags.includes(flag)).map(flagItem),
    ...(lender ? [`- As for ${link(lender.name, lender.name)}: ${namesOf(lender.flags)}`] : []),
  ];
  return blocks(`### ${nameOf(command)}`, about.filter(Boolean).join(' '), items.join('\n'));
}

export function commandsPage(): string {
  const commands = commandsIn(program);
  const all = commands.flatMap(flagsOf);
  const common = grouped(all, flagItem).flatMap(([, uses]) => (uses.length >= COMMON_FROM ? uses.slice(0, 1) : []));
  const contents = program.commands.map((top) =>
    link(top.name(), nameOf(commands.find((command) => command === top || command.parent === top) ?? top)),
  );
  return blocks(
    '## Common flags',
    common.map(flagItem).join('\n'),
    '## All commands',
    contents.join(' · '),
    ...commands.map((command) => sectionOf(command, common)),
  );
}
