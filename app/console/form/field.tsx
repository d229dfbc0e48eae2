import { Plus, X } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { own } from '../review/compare.ts';
import { fieldLabel, isInCents, isRecord, label } from '../text/values.ts';
import { Control } from './control.tsx';
import { type Fault, pathTo } from './faults.ts';
import { blankFor, fits, type Schema, shapeOf } from './shape.ts';
import { holdsNumbers, nameAsShown } from './units.ts';

export interface FieldProps {
  name: string;
  path: string;
  schema: Schema;
  value: unknown;
  isRequired: boolean;
  faults: Fault[];
  onChange: (value: unknown) => void;
}

export function Field(props: FieldProps): VNode {
  const { path, schema, value, isRequired, faults, onChange } = props;
  const declared = shapeOf(schema);
  const [isMisfit] = useState(!fits(declared, value));
  // Controls keep what was typed into them, so they start afresh when items change places.
  const [removals, setRemovals] = useState(0);
  const shape = isMisfit ? ({ ...declared, type: 'json' } as const) : declared;
  const name = nameAsShown(props.name, schema);
  const isMoney = !isMisfit && isInCents(name) && holdsNumbers(schema);
  const title = isMoney && /cents/i.test(shape.title ?? '') ? undefined : shape.title;
  const heading = title ?? (isMoney ? fieldLabel(name, 0) : label(name));
  const fault = faults.find((candidate) => candidate.path === path)?.message;
  const empty = isRequired && shape.isNullable ? null : undefined;
  const isOptional = !isRequired || shape.isNullable;
  if (shape.type !== 'object' && shape.type !== 'list')
    return <Control {...{ ...props, name, shape, heading, fault, empty, isOptional }} />;

  const items: unknown[] = Array.isArray(value) ? value : [];
  const fields =
    shape.type === 'object' &&
    (isRecord(value) || !isOptional) &&
    shape.fields.map((field) => (
      <Field
        key={field.name}
        {...field}
        path={pathTo(path, field.name)}
        value={own(value, field.name)}
        faults={faults}
        // Fields that the schema does not list are kept.
        onChange={(changed) => onChange({ ...(value as object), [field.name]: changed })}
      />
    ));
  if (fields && path === '') return <>{fields}</>;

  const button = (Icon: typeof Plus, words: string, onClick: () => void): VNode => (
    <button type="button" class="button small" onClick={onClick}>
      <Icon /> {words} {heading.toLowerCase()}
    </button>
  );
  return (
    <fieldset class="wide">
      <legend>{heading}</legend>
      {shape.description && !isMoney && <p class="hint wide">{shape.description}</p>}
      {fields}
      {shape.type === 'list' &&
        items.map((item, index) => (
          <div key={`${removals} ${index}`} class={`list-item ${typeof item === 'object' ? 'wide' : ''}`}>
            <Field
              {...{
                name: `${heading} ${index + 1}${isMoney ? ' cents' : ''}`,
                path: pathTo(path, index),
                schema: shape.item,
                value: item,
                faults,
              }}
              isRequired
              onChange={(changed) => onChange(items.with(index, changed))}
            />
            <button
              type="button"
              class="button quiet"
              aria-label={`Remove ${heading} ${index + 1}`}
              onClick={() => {
                setRemovals(removals + 1);
                onChange(items.toSpliced(index, 1));
              }}
            >
              <X />
            </button>
          </div>
        ))}
      {fault && <p class="fault wide">{fault}</p>}
      {(shape.type === 'list' || isOptional) && (
        <div class="wide">
          {shape.type === 'list' && button(Plus, 'Add to', () => onChange([...items, blankFor(shape.item)]))}
          {shape.type === 'object' &&
            (fields
              ? button(X, 'Remove', () => onChange(empty))
              : button(Plus, 'Add', () => onChange(blankFor(schema) ?? {})))}
        </div>
      )}
    </fieldset>
  );
}
