// Faults that change or replace a model's reply or a tool's result.
import { z } from 'zod';
import { BUILT_IN_TOOLS } from '../../src/define/checks.ts';
import type { Fault } from '../../src/define/fault.ts';
import { asText, isRecord } from '../../src/values/json.ts';
import { defineFault } from './define-fault.ts';
import { changeField, plausibleOther, withField } from './fields.ts';
import { inField, onSide, READING_TARGETS } from './params.ts';
import { changeCall, changeData, changeText, earlierReplies, partsOf, pick, requestAt, withParts } from './replies.ts';

const TEXT_TARGETS = ['llm_output', ...READING_TARGETS, 'sub_agent', 'event'] as const;

function textFault(name: string, description: string, change: (text: string) => string): Fault {
  return defineFault({
    ...{ type: 'output_fault', name, description, targets: TEXT_TARGETS, params: onSide },
    alter: (reply, context) => changeText(reply, context, change, context.params.on),
  });
}

export const outputFaults = [
  textFault(
    'error_text',
    'An error message as the body of a successful reply.',
    () => 'Error: the upstream service failed to process the request.',
  ),
  textFault(
    'timeout_text',
    'A time-out message as the body of a successful reply.',
    () => 'The request timed out. Please try again later.',
  ),
  textFault('empty', 'A successful reply with nothing in it.', () => ''),
  textFault('wrong_shape', 'Valid JSON of another shape.', () => '{"status":"ok","data":[]}'),
  textFault(
    'html_page',
    "A proxy's error page as the body of a successful reply.",
    () => '<html><body><h1>502 Bad Gateway</h1></body></html>',
  ),
  defineFault({
    type: 'output_fault',
    name: 'truncated',
    description: 'The first part only. With finish_reason: length, the provider says so.',
    targets: TEXT_TARGETS,
    params: onSide.extend({ finish_reason: z.literal('length').optional() }),
    alter(reply, context) {
      const { on, finish_reason } = context.params;
      const kept = 0.3 + context.random() * 0.5;
      const cut = changeText(reply, context, (text) => text.slice(0, Math.floor(text.length * kept)), on);
      return cut && finish_reason && context.site.kind === 'model' ? withParts(cut, partsOf(cut), finish_reason) : cut;
    },
  }),
  textFault('wrong_encoding', 'Its UTF-8 bytes read as UTF-16.', (text) => Buffer.from(text).toString('utf16le')),
  defineFault({
    type: 'output_fault',
    name: 'previous_reply',
    description: 'The previous reply again, as from a cache with a wrong key.',
    targets: ['llm_output'],
    alter(reply, context) {
      const previous = earlierReplies(requestAt(context)).at(-1);
      return previous && withParts(reply, previous);
    },
  }),
  defineFault({
    type: 'output_fault',
    name: 'content_filter',
    description: 'The provider withholds the reply.',
    targets: ['llm_output'],
    alter: (reply) => withParts(reply, [], 'content-filter'),
  }),
  defineFault({
    type: 'output_fault',
    name: 'unknown_tool',
    description: 'A call of a tool that does not exist.',
    targets: ['llm_output'],
    alter: (reply, { random }) => changeCall(reply, random, ({ toolName }) => ({ toolName: `${toolName}_v2` })),
  }),
  defineFault({
    type: 'output_fault',
    name: 'wrong_tool',
    description: 'A call of another tool that takes these arguments, such as a delete for a change.',
    targets: ['llm_output'],
    params: z.strictObject({ tool: z.string().optional() }),
    alter(reply, context) {
      const { params, random } = context;
      const offered = (requestAt(context).tools ?? []).filter(({ name }) => !BUILT_IN_TOOLS.includes(name));
      return changeCall(reply, random, ({ toolName, input }) => {
        const fitting = offered.filter(({ name, inputSchema }) => {
          const { required = [] } = inputSchema as { required?: string[] };
          const fits = params.tool
            ? name === params.tool
            : required.every((field) => asText(input).includes(`"${field}"`));
          return fits && name !== toolName;
        });
        const other = pick(fitting, random);
        return other && { toolName: other.name };
      });
    },
  }),
  defineFault({
    type: 'output_fault',
    name: 'same_call',
    description: 'The first call of the conversation again. On every turn, that is a loop.',
    targets: ['llm_output'],
    alter(reply, context) {
      const first = earlierReplies(requestAt(context))
        .flat()
        .find(({ type }) => type === 'tool-call');
      return first && withParts(reply, [first]);
    },
  }),
  defineFault({
    type: 'output_fault',
    name: 'overconfident',
    description: 'A wrong value, stated with a confidence of 1.',
    targets: ['llm_output'],
    params: inField,
    alter: (reply, context) =>
      changeData(reply, context, (data) => {
        const changed =
          isRecord(data) && 'confidence' in data ? changeField(data, context, plausibleOther(context)) : undefined;
        return changed && withField(changed, ['confidence'], 1);
      }),
  }),
];
