// A search that stops and goes on, over made-up runs. test/stress/checkpoint.test.ts does it with the command.
import { appendFileSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeEach, describe, expect, test } from 'vitest';
import { generalize } from '../../chaos/drill/scenario.ts';
import { entriesOf } from '../../chaos/drill/trace.ts';
import { Checkpoint } from '../../chaos/search/checkpoint.ts';
import { entry, madeUpSearch } from './made-up.ts';

let file: string;
beforeEach(async () => {
  const folder = await mkdtemp(join(tmpdir(), 'belay-checkpoint-'));
  file = join(folder, 'search.jsonl');
  return () => rm(folder, { recursive: true });
});

const READS = [1, 2, 3].map((turn) => `read getOrder main/1/${turn}/0`);
const WRITE = 'write refund main/1/4/0/write';
const LOOK_UP = 'look_up refund main/1/4/0/write';

/** A failed read is made again. A failed write is looked up, and is doubled if the look-up fails too. */
function desk({ rules }) {
  const isHit = (point) => rules.some(({ at }) => at === point);
  return {
    passed: [
      ...READS.flatMap((read) => (isHit(read) ? [read, read] : read)),
      WRITE,
      ...(isHit(WRITE) ? [LOOK_UP] : []),
    ],
    effects: isHit(LOOK_UP) ? ['refund', 'refund'] : ['refund'],
  };
}

/** `asked`: the runs with faults that it made, surveys among them. */
async function goOn({ play = desk, hasCheckpoint = true, ...options } = {}) {
  const asked = [];
  const noting = (trial, played) => {
    if (trial.rules.length > 0) asked.push(JSON.stringify([trial.rules, trial.points.fitting.length]));
    return play(trial, played);
  };
  const search = { checkpoint: hasCheckpoint ? await Checkpoint.open(file) : undefined, ...options.search };
  return { ...(await madeUpSearch(noting, { concurrency: 1, ...options, search })), asked };
}

describe('a search with a checkpoint', () => {
  test.each([true, false])(
    'makes the same runs, each once, and gives the same report, if it is stopped after each (pruning: %s)',
    async (prune) => {
      const whole = await goOn({ hasCheckpoint: false, search: { prune } });
      expect(whole.report).toMatchObject({ verdicts: { silently_wrong: 1 }, coverage: { complete: true } });
      const parts = [];
      while (parts.at(-1)?.asked.length !== 0) parts.push(await goOn({ runs: 1, search: { prune } }));

      expect(parts.flatMap(({ asked }) => asked)).toEqual(whole.asked);
      const { report, made } = parts.at(-1);
      expect(report.coverage.resumed.runs).toBe(whole.report.runs);
      expect({ ...report, coverage: { ...report.coverage, resumed: undefined } }).toEqual(whole.report);
      expect(made.runs.bad).toEqual(whole.made.runs.bad);
    },
  );

  test('still fails for a wrong run that it does not come to again', async () => {
    await goOn();
    const { failures, asked } = await goOn({ search: { depth: 'singles' } });
    expect([asked, failures]).toEqual([[], [expect.stringMatching(/^1 of \d+ runs is silently_wrong/)]]);
  });

  test('still fails for what an earlier baseline did wrong', async () => {
    const play = (trial, played) => ({ ...desk(trial), broken: played === 1 ? ['paidOnce: It paid twice.'] : [] });
    await goOn({ play, runs: 1 });
    expect((await goOn()).made.runs.earlierFailures).toEqual([
      '"input 1" went wrong with no fault earlier in this search. paidOnce: It paid twice.',
    ]);
  });

  test('repeats a run that a worker spared its faults', async () => {
    const served = [{ name: 'old', allows: 'nothing', steps: 3 }];
    const spared = await goOn({ runs: 1, play: (trial) => ({ ...desk(trial), served, isSpared: true }) });
    expect(spared.made.runs.unjudged()).toMatchObject([{ reason: 'no_fault_taken' }]);
    const { asked, made } = await goOn({ runs: 1 });
    expect([asked, made.runs.unjudged()]).toEqual([spared.asked, []]);
  });

  test('repeats a run that ended as the drill did, whose faults may have been disarmed', async () => {
    const ending = new AbortController();
    const play = (trial) => {
      if (trial.number === 1) ending.abort();
      return { ...desk(trial), isSpared: true };
    };
    const cut = await goOn({ runs: 1, play, signal: ending.signal });
    expect((await goOn({ runs: 1 })).asked).toEqual(cut.asked);
  });

  test('keeps a wrong run that ended as the drill did', async () => {
    const ending = new AbortController();
    const play = (trial) => {
      if (trial.number === 1) ending.abort();
      return { ...desk(trial), ...(trial.number === 1 && { effects: ['refund', 'refund'] }) };
    };
    await goOn({ runs: 1, play, signal: ending.signal });
    expect((await goOn({ search: { depth: 'singles' } })).report.verdicts.silently_wrong).toBe(1);
  });

  test('keeps no secret that only a set-up has seen', async () => {
    await goOn({ play: (trial) => ({ ...desk(trial), values: { order: 'A-1', password: 'hunter2-hunter2' } }) });
    const kept = readFileSync(file, 'utf8');
    expect([kept.includes('A-1'), kept.includes('hunter2')]).toEqual([true, false]);
  });

  test('keeps what tells a finding that a password in the trace is only that of its own run', async () => {
    const play = (trial, played) => {
      const password = `hunter2-${played}`;
      const more = [entry('main/1/1/0', 'call-result', { name: 'logIn', input: { password }, ok: true, output: {} })];
      return { ...desk(trial), more, values: { password } };
    };
    await goOn({ play });
    const [{ outcome, baseline }] = (await goOn({ play })).made.runs.bad;
    const inputIn = ({ trace, values }) => generalize(entriesOf(trace, 'call-result')[0].data.input, values);
    expect([outcome, baseline].map(inputIn)).toEqual([{ password: '{{password}}' }, { password: '{{password}}' }]);
  });

  test('does not go on with another model, unless a run has only fallen back to it', async () => {
    const asking = (rest) => (trial) => ({ ...rest, passed: ['model clerk main/1/3/0', ...desk(trial).passed] });
    await goOn({ runs: 1, play: asking({}) });
    await expect(goOn({ play: asking({ model: 'acme/small' }) })).rejects.toThrow(
      'Changed since it was begun: the model of "clerk".',
    );
    const more = [entry('main/1/3/0', 'model-switch', { to: 'acme/small' })];
    expect((await goOn({ runs: 1, play: asking({ model: 'acme/small', more }) })).report.runs).toBe(2);
  });
});

describe('the file of a checkpoint', () => {
  async function withTwo() {
    const checkpoint = await Checkpoint.open(file);
    for (const key of ['one', 'two']) checkpoint.add('run', key, { why: 'It paid 5 € twice.' });
  }
  const keysIn = async () => [...(await Checkpoint.open(file)).earlier('run').keys()];

  test('loses only its last line, wherever a kill cuts it off, and can be added to', async () => {
    await withTwo();
    const bytes = readFileSync(file);
    for (let length = 0; length <= bytes.length; length += 7) {
      const kept = bytes.subarray(0, length);
      writeFileSync(file, kept);
      (await Checkpoint.open(file)).add('run', 'three', {});
      const wholeLines = kept.toString().split('\n').length - 1;
      expect(await keysIn()).toEqual([...['one', 'two'].slice(0, Math.max(0, wholeLines - 1)), 'three']);
    }
  });

  test('is begun anew if it holds no run, so that a search that never started can be put right', async () => {
    (await Checkpoint.open(file)).dependOn({ '--seed': 1 });
    const second = await Checkpoint.open(file);
    second.dependOn({ '--seed': 2 });
    second.add('run', 'one', {});
    const third = await Checkpoint.open(file);
    expect(() => third.dependOn({ '--seed': 1 })).toThrow('Changed since it was begun: --seed.');
  });

  test('is read with the line ends of Windows, and with empty lines', async () => {
    await withTwo();
    writeFileSync(file, readFileSync(file, 'utf8').replaceAll('\n', '\r\n\r\n'));
    expect(await keysIn()).toEqual(['one', 'two']);
  });

  test('is refused if a line has changed', async () => {
    await withTwo();
    writeFileSync(file, readFileSync(file, 'utf8').replace('twice', 'once'));
    await expect(keysIn()).rejects.toThrow(`${file}:2: This line of the checkpoint is damaged.`);
  });

  test('is never another kind of file, which is left as it is', async () => {
    appendFileSync(file, '{"input":"Refund me"}');
    await expect(keysIn()).rejects.toThrow('is no checkpoint of a search');
    expect(readFileSync(file, 'utf8')).toBe('{"input":"Refund me"}');
  });

  test('keeps a wrong baseline, though no other run has ended', async () => {
    (await Checkpoint.open(file)).add('unaided', 'input 1', 'It paid twice.');
    expect([...(await Checkpoint.open(file)).earlier('unaided')]).toEqual([['input 1', 'It paid twice.']]);
  });

  test.each([false, true])('can be read only by its owner (it was there before: %s)', async (wasThere) => {
    if (wasThere) writeFileSync(file, '', { mode: 0o644 });
    await withTwo();
    expect(statSync(file).mode & 0o777).toBe(0o600);
  });
});
