import type { VNode } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import type { Fault } from './faults.ts';
import { Field } from './field.tsx';
import { type Schema, shapeOf } from './shape.ts';

interface Props {
  /** For a value that has no fields with names of their own. */
  name: string;
  schema: Schema | undefined;
  value: unknown;
  faults: Fault[];
  onChange: (value: unknown) => void;
  /** Between the form and JSON, once the new controls are there. */
  onSwitch: () => void;
}

/** Without a schema, any value will do, and most people will write a sentence. */
const FREE_TEXT = { type: 'string', maxLength: Infinity };

export function Editor({ name, schema, onSwitch, ...props }: Props): VNode {
  const [isJson, setJson] = useState(false);
  useLayoutEffect(onSwitch, [isJson]);
  const typed = schema ?? FREE_TEXT;
  return (
    <>
      <Field
        key={isJson}
        {...props}
        name={name}
        path=""
        schema={isJson ? {} : typed}
        isRequired={schema !== undefined}
      />
      {shapeOf(typed).type !== 'json' && (
        <button
          type="button"
          class="link editor-switch"
          onClick={({ currentTarget }) =>
            (!isJson || currentTarget.form?.querySelector('textarea')?.reportValidity()) && setJson(!isJson)
          }
        >
          {isJson ? 'Back to the form' : 'Edit as JSON'}
        </button>
      )}
    </>
  );
}
