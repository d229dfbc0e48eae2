import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Document } from 'yaml';
import { everyPage } from '../../../chaos/drill/play.ts';
import { caseOf, withoutHidden } from '../../../chaos/suite/record-case.ts';
import type { Client } from '../../../src/api/client.ts';
import { BelayError, describeError } from '../../../src/errors/errors.ts';
import { limits } from '../../../src/limits.ts';
import { fingerprint } from '../../../src/values/json.ts';
import { clip } from '../../../src/values/text.ts';
import { loadDeployment } from '../../process/load-config.ts';
import { withId } from '../ids.ts';
import { connect, type RemoteOptions } from '../remote.ts';
import { print, printError, printJson } from '../terminal.ts';
import { type Period, periodFor } from '../time.ts';

export interface AddCommand extends RemoteOptions, Period {
  config: string;
  out: string;
  corrections?: boolean;
  role?: string[];
}

const HEADING = ' "expect" holds what the run did. Where that was wrong, change it to what should have happened.';

export async function addCases(given: string[], command: AddCommand): Promise<void> {
  if (given.length === 0 && !command.corrections) {
    throw new BelayError('invalid_usage', 'No run is named.', { fix: 'Give the id of a run, or --corrections.' });
  }
  const { catalog, policy } = await loadDeployment(command.config);
  const client = await connect(command);
  const named: string[] = [];
  for (const one of given) named.push((await withId(client, 'run', one, (id) => client.runs.get(id))).id);
  const corrected = command.corrections ? await correctedRuns(client, command) : [];
  const files: string[] = [];
  for (const id of new Set([...named, ...corrected])) {
    const run = await client.runs.get(id);
    const path = join(command.out, `${fileNameOf(id)}.yaml`);
    const skip = (why: string): void => {
      printError(`Run ${id} is left out. ${why}`);
      if (named.includes(id)) process.exitCode = 1;
    };
    if (run.outside) {
      skip(`It is a call of an outside agent. Write its case by hand, with the flow "${run.flow}".`);
      continue;
    }
    if (run.status === 'running' || run.status === 'cancelled' || !catalog.flows.has(run.flow)) {
      skip(
        catalog.flows.has(run.flow)
          ? `It is ${run.status}, which a replay cannot be.`
          : `The config has no flow "${run.flow}".`,
      );
      continue;
    }
    const reviews = await everyPage((after) => client.reviews.list({ run: id, after }));
    const trace = await everyPage((after) => client.runs.trace(id, { after }));
    const made = caseOf(
      withoutHidden({ run, reviews, trace }, policy, command.role),
      catalog,
      clip(`run ${id}`, limits.idChars - 1),
    );
    if (Buffer.byteLength(JSON.stringify(made)) > limits.requestBytes)
      skip(`A recorded case may have ${limits.requestBytes} bytes.`);
    else if (await create(path, made)) files.push(path);
    else skip(`${path} is there already.`);
  }
  if (command.json) return printJson({ items: files });
  print(files);
  printError(
    files.length > 0
      ? `Read before you commit: what people wrote is still there. Replay with "belay test ${command.out}".`
      : 'No case was written.',
  );
}

async function correctedRuns(client: Client, period: Period): Promise<string[]> {
  const { since } = await periodFor(client, period);
  const decisions = await everyPage((after) => client.decisions.list({ since, after }));
  return decisions.filter(({ decision, by }) => by && ['reject', 'edit'].includes(decision)).map(({ runId }) => runId);
}

/** Whoever starts a run chooses its id. */
function fileNameOf(id: string): string {
  const safe = id.replace(/[^\w-]/g, '_').slice(0, 80);
  return safe === id ? id : `${safe}-${fingerprint(id).slice(0, 8)}`;
}

/** False if the file exists: someone may have corrected its expectations. */
async function create(path: string, made: object): Promise<boolean> {
  const document = new Document(made, { aliasDuplicateObjects: false });
  document.commentBefore = HEADING;
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, document.toString({ lineWidth: 120 }), { flag: 'wx' });
    return true;
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    if (code === 'EEXIST' && syscall === 'open') return false;
    throw new BelayError('invalid_usage', `${path} cannot be written: ${describeError(error)}`, {
      fix: 'Name another --out.',
    });
  }
}
