// A reply's body as a list of events, and back.
import { createParser } from 'eventsource-parser';
import { isRecord, parseJson } from '../../src/values/json.ts';

/** Ends a stream of chat completions, and is no JSON. */
export const DONE = '[DONE]';

export function readEvents(body: Buffer, isStream: boolean): unknown[] {
  const texts = isStream ? [] : [body.toString()];
  if (isStream) createParser({ onEvent: ({ data }) => texts.push(data) }).feed(`${body.toString()}\n\n`);
  return texts.filter((data) => data !== DONE && data !== '').map(parseJson);
}

export function writeStream(events: unknown[], end?: string): string {
  const written = events.map((event) => {
    const name = isRecord(event) && typeof event.type === 'string' ? `event: ${event.type}\n` : '';
    return `${name}data: ${JSON.stringify(event)}\n\n`;
  });
  return written.join('') + (end ? `data: ${end}\n\n` : '');
}

/** Text in the small pieces in which a model would stream it. */
export function piecesOf(text: string): string[] {
  return text.match(/.{1,24}/gsu) ?? [];
}
