import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Decision, Review } from '../../../src/api/resources.ts';
import { limits } from '../../../src/limits.ts';
import type { Problem } from '../data/api.ts';
import { Editor } from '../form/editor.tsx';
import { type Fault, faultsIn } from '../form/faults.ts';
import { blankFor } from '../form/shape.ts';
import { asShown } from '../form/units.ts';
import { CONFIRM_KEYS } from '../parts/keys.ts';
import { Notice } from '../parts/states.tsx';
import { useSeen } from '../parts/use-seen.ts';
import type { Choice } from './choices.ts';
import { titleOfEdit } from './closed.ts';
import { isEqual } from './compare.ts';
import { usePreview } from './use-preview.ts';

interface Props {
  review: Review;
  choice: Choice;
  problem: Problem | undefined;
  isSending: boolean;
  /** Why it can no longer be sent. */
  obstacle: string | undefined;
  onSend: (decision: Decision) => void;
  onCancel: () => void;
}

export function DecisionForm({ review, choice, isSending, obstacle, onSend, onCancel, ...sent }: Props): VNode {
  const { decision, supplies, asks } = choice;
  const { schema } = review;
  const form = useRef<HTMLFormElement>(null);
  const [value, setValue] = useState(() => (supplies === 'input' ? review.input : schema && blankFor(schema)));
  const [reason, setReason] = useState('');
  // A field that cannot be read leaves `value` as it last was.
  const [isReadable, setReadable] = useState(true);
  const checkFields = (): void => setReadable(!form.current?.querySelector('.field > [id]:invalid:not(#reason)'));
  useLayoutEffect(checkFields);

  const isEdit = supplies === 'input';
  const isChanged = isReadable && !isEqual(value, review.input);
  const tried = usePreview(review.id, isEdit && isChanged && !obstacle ? value : undefined);
  const title = tried.preview && titleOfEdit(review, { ...tried.preview, input: asShown(value, schema) });
  const [isSeen, isTitleSeen] = [useSeen(), useSeen(title)];
  const isStray = ({ detail }: MouseEvent): boolean => detail > 1 || !isSeen;
  const isReady =
    !isSending && !obstacle && !(asks && !reason.trim()) && (!isEdit || (title !== undefined && isTitleSeen));
  const problem = tried.problem ?? sent.problem;
  const faults =
    problem?.code === 'invalid_decision' ? faultsIn(problem.message, review.actionId === undefined, schema) : [];

  useLayoutEffect(() => form.current?.querySelector<HTMLElement>('input, textarea, select')?.focus(), []);
  useLayoutEffect(() => form.current?.querySelector<HTMLElement>('[aria-invalid=true]')?.focus(), [sent.problem]);
  useLayoutEffect(() => {
    function onKeyDown(event: KeyboardEvent): void {
      if (event.isComposing || document.querySelector('dialog[open]')) return;
      if (event.key === 'Escape' && !isSending) onCancel();
      if (event.key !== 'Enter') return;
      const confirms = event.ctrlKey || event.metaKey;
      // Enter in a field would otherwise submit the form.
      if (confirms || (event.target as Element).matches('.decision-form :is(input, select)')) event.preventDefault();
      if (confirms && !event.repeat) form.current?.requestSubmit();
    }
    document.addEventListener('keydown', onKeyDown);
    return () => document.removeEventListener('keydown', onKeyDown);
  });

  function submit(event: Event): void {
    event.preventDefault();
    if (isReady) onSend({ decision, reason: reason.trim() || undefined, ...(supplies && { [supplies]: value }) });
  }

  const note = { id: 'reason', dir: 'auto', maxLength: limits.reasonChars, value: reason } as const;
  return (
    <form ref={form} class="decision-form" aria-labelledby="decision-name" onSubmit={submit} onInput={checkFields}>
      <p class="form-heading">
        <strong id="decision-name">{choice.name}</strong> <span>{choice.consequence}</span>
      </p>
      <div class="form-fields">
        {supplies && (
          <Editor
            name={decision === 'applied' ? 'Receipt, if you have one' : supplies === 'input' ? 'Value' : 'Result'}
            {...{ schema, value, faults }}
            onChange={setValue}
            onSwitch={checkFields}
          />
        )}
        <div class="field wide">
          <label for="reason">
            {asks ?? 'Note'} {!asks && <span>optional</span>}
          </label>
          {asks ? (
            <textarea {...note} rows={2} required onInput={({ currentTarget }) => setReason(currentTarget.value)} />
          ) : (
            <input
              {...note}
              type="text"
              autocomplete="off"
              onInput={({ currentTarget }) => setReason(currentTarget.value)}
            />
          )}
        </div>
      </div>
      {obstacle && <Notice tone="bad">{obstacle}</Notice>}
      {!obstacle && problem && <Notice tone="bad">{wordsFor(problem, faults, problem === sent.problem)}</Notice>}
      {isEdit && !obstacle && !tried.problem && (
        <p class={`edit-preview ${title ? 'is-checked' : ''}`} role="status">
          {title && (
            <>
              <span>Your version</span> <bdi>{title}</bdi>
            </>
          )}
          {!title &&
            (isChanged ? 'Checking…' : isReadable ? 'Nothing has been changed yet.' : 'Correct the marked field.')}
        </p>
      )}
      {/* The second half of a double click or tap lands on one of these. It must not press it, or even give it the focus. */}
      <div class="buttons" onMouseDown={(event) => isStray(event) && event.preventDefault()}>
        <button
          type="submit"
          class={`button large solid ${choice.look ?? 'primary'}`}
          aria-disabled={!isReady || !isSeen}
          onClick={(event) => isStray(event) && event.preventDefault()}
        >
          {isSending ? 'Sending…' : choice.confirm} <kbd aria-hidden="true">{CONFIRM_KEYS}</kbd>
        </button>
        <button
          type="button"
          class="button large"
          disabled={isSending}
          aria-disabled={!isSeen}
          onClick={(event) => isStray(event) || onCancel()}
        >
          {obstacle ? 'Close' : 'Cancel'} <kbd aria-hidden="true">Esc</kbd>
        </button>
      </div>
    </form>
  );
}

function wordsFor({ code, message }: Problem, faults: Fault[], wasSent: boolean): string {
  const cause = faults.map(({ sentence }) => sentence).join(' ') || message;
  if (!wasSent) return `This cannot be sent. ${cause}`;
  return code === 'unavailable'
    ? 'Belay did not answer, so your decision may not have been recorded. It is safe to confirm again.'
    : `Not recorded. ${cause}`;
}
