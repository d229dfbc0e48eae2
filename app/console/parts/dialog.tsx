import type { ComponentChildren, VNode } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';
import { useSeen } from './use-seen.ts';

/** Open for as long as it is rendered. */
export function Dialog(props: { heading: string; onClose: () => void; children: ComponentChildren }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const headingId = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    // Closing hands the focus back to where it was.
    return () => element?.close();
  }, []);
  return (
    <dialog ref={dialog} aria-labelledby={headingId} onClose={props.onClose}>
      <h2 id={headingId}>{props.heading}</h2>
      {props.children}
    </dialog>
  );
}

interface ButtonsProps {
  decline: string;
  /** Without it, the dialog can only be closed. */
  confirm?: string;
  isDanger?: boolean;
  isReady: boolean;
  /** Stands for what the dialog says will follow. Whenever it changes, that has to be seen anew. */
  about: unknown;
  onConfirm: () => void;
  onClose: () => void;
}

/** A dialog can open under a finger that is about to tap again, so its deed waits until it has been seen. */
export function DialogButtons(props: ButtonsProps): VNode {
  const { decline, confirm, isDanger, isReady, about, onConfirm, onClose } = props;
  const isSeen = useSeen(about);
  return (
    <div class="buttons">
      <button type="button" class="button large" autofocus onClick={({ detail }) => detail < 2 && onClose()}>
        {decline}
      </button>
      {confirm && (
        <button
          type="button"
          class={`button large solid ${isDanger ? 'danger' : ''}`}
          disabled={!isReady}
          aria-disabled={!isSeen}
          onClick={({ detail }) => detail < 2 && isSeen && onConfirm()}
        >
          {confirm}
        </button>
      )}
    </div>
  );
}
