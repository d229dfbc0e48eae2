import type { ComponentChild, VNode } from 'preact';
import type { Review } from '../../../src/api/resources.ts';
import { asShown } from '../form/units.ts';
import { Notice } from '../parts/states.tsx';
import { Ago } from '../parts/time.tsx';
import { Value } from '../parts/value.tsx';
import { fieldLabel, isRecord, label, stepName } from '../text/values.ts';
import { isOfWholeRun } from './choices.ts';
import { editOf } from './closed.ts';
import { type Comparison, compare, isEqual, own } from './compare.ts';

const SAME_ROWS_SHOWN = 5;

/** What is asked for, against the system of record. */
export function Changes({ review }: { review: Review }): VNode {
  const { kind, before, after, expected, lateResult, actionId, idempotencyKeys, context, schema } = review;
  const input = kind === 'approval' ? asShown(review.input, schema) : review.input;
  const fields = (heading: ComponentChild, value: unknown): VNode | false =>
    value !== undefined && (
      <section>
        <h3>{heading}</h3>
        <div class={`panel ${value === input && kind === 'approval' ? 'is-request' : ''}`}>
          <Value value={value} />
        </div>
      </section>
    );

  const isOpen = review.status === 'open';
  const edit = editOf(review);
  if (edit) {
    const rows = compare(input, asShown(edit.input, schema));
    return (
      <div class="changes">
        <Table heading="What the reviewer changed" sides={['Proposed', 'Approved']} rows={rows} />
        {fields('In the system beforehand', before)}
      </div>
    );
  }
  // The snapshot is as old as the review.
  const isOvertaken = isOpen && context?.overtaken;
  const age = <Ago at={review.createdAt} />;
  const now = isOvertaken ? 'Out of date' : isOpen ? <>As of {age}</> : 'Before';
  const when = isOvertaken ? ', out of date' : isOpen ? <>, as of {age}</> : ' beforehand';
  if (kind === 'approval' && actionId) {
    // Without a preview, the fields that are asked for are set against those of the same name.
    const isLaidOver =
      after === undefined && isRecord(input) && Object.keys(input).some((key) => own(before, key) !== undefined);
    return (
      <div class="changes">
        {isOvertaken && (
          <Notice tone="warn">
            Another write has landed on this record since it was read. Belay reads it again before anything is sent.
          </Notice>
        )}
        {expected !== undefined && (
          <Table
            heading="Changed since it was approved"
            sides={['When approved', 'Since']}
            rows={compare(expected, before).filter(({ isSame }) => !isSame)}
          />
        )}
        {after !== undefined && <Table heading="What changes" sides={[now, 'After']} rows={compare(before, after)} />}
        {isLaidOver && (
          <Table heading="What is asked for" sides={[now, 'Requested']} rows={compare(before, input)} isPartial />
        )}
        {!isLaidOver && fields('What is asked for', input)}
        {!isLaidOver && after === undefined && fields(<>In the system{when}</>, before)}
      </div>
    );
  }
  if (isOfWholeRun(review)) return <div class="changes">{fields('What the run answered', input)}</div>;
  if (kind === 'escalation') {
    const isRequest = isEqual(input, context?.runInput);
    return <div class="changes">{!isRequest && fields(`Given to: ${stepName(review.step)}`, input)}</div>;
  }
  const sent =
    kind === 'approval' ? 'What is asked for' : kind === 'unknown_outcome' ? 'What was sent' : 'What was done';
  return (
    <div class="changes">
      {expected !== undefined && (
        <Table heading="Changed since" sides={['Belay left it as', 'Found as']} rows={compare(expected, before)} />
      )}
      {fields(review.action ? sent : `What ${label(review.step ?? 'the agent')} concluded, written by a model`, input)}
      {expected === undefined && fields('In the system beforehand', before)}
      {fields('An answer that came late', lateResult)}
      {(kind === 'unknown_outcome' || idempotencyKeys) && (
        <section>
          <h3>{idempotencyKeys ? 'References' : 'Reference'} to look for</h3>
          {(idempotencyKeys ?? [actionId]).map((key) => (
            <div key={key}>
              <code class="reference">{key}</code>
            </div>
          ))}
        </section>
      )}
    </div>
  );
}

interface TableProps {
  heading: string;
  sides: [ComponentChild, ComponentChild];
  rows: Comparison[];
  /** The right side is a request, so a field that it lacks is not thereby removed. */
  isPartial?: boolean;
}

function Table({ heading, sides, rows, isPartial }: TableProps): VNode {
  const isChange = ({ isSame, right }: Comparison): boolean => !isSame && !(isPartial && right === undefined);
  const same = rows.filter((row) => !isChange(row));
  const folded = same.slice(SAME_ROWS_SHOWN);
  const cell = (value: unknown, name?: string): VNode | string =>
    value === undefined && isPartial ? '' : <Value value={value} name={name} />;
  return (
    <section>
      <h3>{heading}</h3>
      <div class="panel flush">
        <table class="comparison">
          <thead>
            <tr>
              <td />
              {sides.map((side, index) => (
                <th key={index} scope="col">
                  {side}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {[...rows.filter(isChange), ...same.slice(0, SAME_ROWS_SHOWN)].map((row) => {
              const { path, left, right } = row;
              return (
                <tr key={path.join('\n')} class={isChange(row) ? 'is-change' : undefined}>
                  <th scope="row">{fieldLabel(path.join(' ') || 'value', right ?? left)}</th>
                  <td colSpan={isChange(row) ? 1 : 2}>{cell(left, path.at(-1))}</td>
                  {isChange(row) && <td class="new">{cell(right, path.at(-1))}</td>}
                </tr>
              );
            })}
          </tbody>
        </table>
        {folded.length > 0 && (
          <details>
            <summary>{folded.length} more, unchanged</summary>
            <Value value={Object.fromEntries(folded.map(({ path, left }) => [path.join(' '), left]))} />
          </details>
        )}
      </div>
    </section>
  );
}
