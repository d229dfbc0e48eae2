import type { VNode } from 'preact';
import { useId, useState } from 'preact/hooks';
import { reveal } from '../text/reveal.ts';
import { isInCents, label, parsed, scalar, wholeUnits } from '../text/values.ts';
import type { Shape } from './shape.ts';
import { readNumber } from './units.ts';

const ONE_LINE_CHARS = 60;

interface Props {
  name: string;
  heading: string;
  shape: Exclude<Shape, { type: 'object' | 'list' }>;
  value: unknown;
  isOptional: boolean;
  /** What an optional field that is left blank becomes. */
  empty: null | undefined;
  /** The server's. */
  fault: string | undefined;
  onChange: (value: unknown) => void;
}

function textOf({ name, shape, value }: Props): string {
  if (shape.type === 'number' && typeof value === 'number' && isInCents(name))
    return wholeUnits(value, { useGrouping: false });
  if (shape.type !== 'json')
    return value == null ? '' : reveal(typeof value === 'string' ? value : JSON.stringify(value));
  // As escapes, which read back as the same characters.
  const escaped = (hidden: string): string =>
    hidden.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
  const json = JSON.stringify(value, null, 2) ?? '';
  return json.replace(/[^\n -~]/gu, (character) => (reveal(character) === character ? character : escaped(character)));
}

function read({ name, shape, isOptional, empty }: Props, text: string): { value: unknown } | { problem: string } {
  // 03/04 is in March or in April, depending on who wrote it.
  if (shape.type === 'text' && shape.isDate && !/^(\d{4}-\d\d-\d\d|$)/.test(text))
    return { problem: 'Enter the year, the month and the day, as in 2031-12-24.' };
  if (shape.type === 'text') return { value: text === '' && isOptional ? empty : text };
  if (text.trim() === '') return { value: empty };
  if (shape.type !== 'number') {
    const value = parsed(text);
    return value === undefined ? { problem: 'This is not valid JSON.' } : { value };
  }
  return readNumber(text, { isWhole: shape.isWhole, isMoney: isInCents(name) });
}

function hintOf({ name, shape: { type, description } }: Props): string | undefined {
  if (type === 'json' || type === 'text' || !isInCents(name)) return description;
  // The description is for a model, which does write cents.
  return description && !/cents/i.test(description) ? description : 'Not in cents: 12.50, not 1250.';
}

/** One labelled control for a value that has no parts, or for JSON. */
export function Control(props: Props): VNode {
  const { name, heading, shape, value, isOptional, empty, onChange } = props;
  const id = useId();
  const [text, setText] = useState(() => textOf(props));
  const [problem, setProblem] = useState<string>();
  // Chosen once, since swapping the element would take the focus from whoever is typing.
  const [isLong] = useState(
    shape.type === 'json' ||
      (shape.type === 'text' && (shape.isLong || text.length > ONE_LINE_CHARS || text.includes('\n'))),
  );
  const fault = problem ?? props.fault;
  const common = { id, 'aria-invalid': fault !== undefined, 'aria-describedby': `${id}-about` };

  function onInput({ currentTarget }: { currentTarget: HTMLInputElement | HTMLTextAreaElement }): void {
    const result = read(props, currentTarget.value);
    setText(currentTarget.value);
    setProblem('problem' in result ? result.problem : undefined);
    // This keeps the form from being sent with the last value that could be read.
    currentTarget.setCustomValidity('problem' in result ? result.problem : '');
    if ('value' in result) onChange(result.value);
  }

  let control: VNode;
  if (shape.type === 'choice' || shape.type === 'boolean') {
    const options = shape.type === 'choice' ? shape.options : [true, false];
    control = (
      <select
        {...common}
        value={options.indexOf(value)}
        onChange={({ currentTarget }) => onChange(options[Number(currentTarget.value)] ?? empty)}
      >
        {(isOptional || !options.includes(value)) && <option value={-1}>{isOptional ? 'Not set' : 'Choose…'}</option>}
        {options.map((option, index) => (
          <option key={index} value={index}>
            {typeof option === 'string' && /^[a-z]+(_[a-z]+)*$/.test(option) ? label(option) : scalar(option, name)}
          </option>
        ))}
      </select>
    );
  } else if (isLong) {
    const isJson = shape.type === 'json';
    const rows = Math.min(8, Math.max(2, text.split('\n').length));
    control = (
      <textarea
        {...common}
        {...{ rows, onInput }}
        class={isJson ? 'json' : undefined}
        dir={isJson ? 'ltr' : 'auto'}
        spellcheck={!isJson}
        value={text}
      />
    );
  } else {
    control = (
      <input
        {...common}
        type="text"
        dir="auto"
        autocomplete="off"
        inputMode={shape.type === 'number' ? 'decimal' : 'text'}
        value={text}
        onInput={onInput}
      />
    );
  }
  return (
    <div class={`field ${isLong ? 'wide' : ''}`}>
      <label for={id}>
        {heading} {shape.type === 'json' && <span>as JSON</span>} {isOptional && <span>optional</span>}
      </label>
      {control}
      <p id={`${id}-about`} class={fault ? 'fault' : 'hint'}>
        {fault ?? hintOf(props)}
      </p>
    </div>
  );
}
