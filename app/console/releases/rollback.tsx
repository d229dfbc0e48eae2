import { RotateCcw } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { CandidateState, RollbackPreview } from '../../../src/api/releases.ts';
import { limits } from '../../../src/limits.ts';
import { asProblem, post } from '../data/api.ts';
import { useMe } from '../data/identity.ts';
import { useLoad } from '../data/use-load.ts';
import { Dialog, DialogButtons } from '../parts/dialog.tsx';
import { Notice, Pending } from '../parts/states.tsx';
import { refusalOf } from '../text/forecast.ts';

interface Props {
  candidate: CandidateState;
  onDone: () => void;
}

export function Rollback({ candidate, onDone }: Props): VNode | null {
  const me = useMe();
  const [isAsking, setAsking] = useState(false);
  if (candidate.rolledBack || candidate.canary === 0) return null;
  if (!me.permissions.includes('control'))
    return <span class="caption">A rollback takes the permission “control”.</span>;
  return (
    <>
      <button type="button" class="button" onClick={() => setAsking(true)}>
        <RotateCcw /> Roll back <span class="unseen">{candidate.flow}</span>
      </button>
      {isAsking && <Confirmation candidate={candidate} onDone={onDone} onClose={() => setAsking(false)} />}
    </>
  );
}

function Confirmation({ candidate: { flow, version }, onDone, onClose }: Props & { onClose: () => void }): VNode {
  const path = `/candidates/${encodeURIComponent(flow)}/rollback`;
  const preview = useLoad<RollbackPreview>(path);
  const [reason, setReason] = useState('');
  const [problem, setProblem] = useState<string>();
  const [isSending, setSending] = useState(false);

  async function rollBack(): Promise<void> {
    setSending(true);
    try {
      await post(path, { version, reason: reason.trim() || undefined });
      onDone();
      onClose();
    } catch (error) {
      setProblem(refusalOf(asProblem(error)));
      setSending(false);
    }
  }

  return (
    <Dialog heading={`Roll back ${flow} ${version}?`} onClose={onClose}>
      {!preview.data && <Pending of={preview} noun="preview" />}
      <ul class="what-follows">
        {preview.data?.consequences.map((consequence) => (
          <li key={consequence}>{consequence}</li>
        ))}
      </ul>
      <label class="dialog-field">
        <span>
          Reason <span class="caption">optional, and recorded with your name</span>
        </span>
        <input
          type="text"
          maxLength={limits.rollbackReasonChars}
          value={reason}
          onInput={({ currentTarget }) => setReason(currentTarget.value)}
        />
      </label>
      {problem && <Notice tone="bad">{problem}</Notice>}
      <DialogButtons
        decline="Keep it"
        confirm="Roll it back"
        isDanger
        isReady={preview.data !== undefined && !isSending}
        about={preview.data && version}
        onConfirm={() => void rollBack()}
        onClose={onClose}
      />
    </Dialog>
  );
}
