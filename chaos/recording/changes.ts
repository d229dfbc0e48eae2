// Says why a recording has no reply to a request, by holding it against the recorded one that is most like it.
import type { Question } from '../../src/replies/format.ts';

const FIXED = new Map([
  ['instructions', 'its instructions'],
  ['tools', 'its tools or schemas'],
  ['settings', 'its settings'],
]);

/** `unused`: the run's recorded requests that it has not made. */
export function whyMissing(missing: Question, unused: Question[]): string {
  const [nearest] = unused
    .filter(({ agent }) => agent === missing.agent)
    .map((recorded) => ({ recorded, changes: changesOf(recorded, missing) }))
    .toSorted((a, b) => distance(a, missing) - distance(b, missing));
  if (!nearest?.changes.length)
    return `"${missing.agent}" makes a request that it did not make when this was recorded.`;
  return `For "${missing.agent}", this has changed: ${nearest.changes.join('; ')}.`;
}

function distance({ recorded, changes }: { recorded: Question; changes: string[] }, missing: Question): number {
  const [was, is] = [messagesOf(recorded), messagesOf(missing)];
  return changes.length + Math.abs(was.length - is.length) + is.filter((message) => !was.includes(message)).length;
}

function changesOf(recorded: Question, missing: Question): string[] {
  const [was, is] = [messagesOf(recorded), messagesOf(missing)];
  const parts = recorded.request.split(' ');
  const fixed = missing.request
    .split(' ')
    .flatMap((part) => (parts.includes(part) ? [] : (FIXED.get(labelOf(part)) ?? [])));
  const first = is.findIndex((message, index) => message !== was[index]);
  return [
    ...(recorded.model === missing.model ? [] : [`its model, from ${recorded.model} to ${missing.model}`]),
    ...fixed,
    ...(first >= 0 ? [`message ${first + 1}, which is ${described(labelOf(is[first] ?? ''))}`] : []),
    ...(first < 0 && was.length > is.length ? ['it has fewer messages'] : []),
  ];
}

function messagesOf({ request }: Question): string[] {
  return request.split(' ').filter((part) => !FIXED.has(labelOf(part)));
}

function labelOf(part: string): string {
  return part.slice(0, part.lastIndexOf(':'));
}

function described(label: string): string {
  if (label.endsWith('()')) return `the result of ${label.slice(0, -2)}`;
  if (label === 'text') return 'the text to embed';
  return label === 'assistant' ? 'an earlier reply' : 'its input, or what it was told';
}
