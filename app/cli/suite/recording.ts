import { existsSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import { caseSource, type Owner } from '../../../chaos/recording/file.ts';
import { drillSource } from '../../../chaos/recording/recorder.ts';
import type { Case } from '../../../chaos/suite/case.ts';
import { BelayError } from '../../../src/errors/errors.ts';
import type { SuiteChoices } from './prepare.ts';

export function requireApartFromCases(file: string | undefined, paths: string[]): void {
  const holder = file && paths.find((path) => !relative(path, file).startsWith('..'));
  if (!holder) return;
  throw new BelayError('invalid_usage', `${file} is in ${holder}, where it would be read as a case file.`, {
    fix: 'Keep the recording beside that folder.',
  });
}

/** A case is gone if its file is, or if all of that file was played without it. */
export function goneCases(file: string, cases: Case[], choices: SuiteChoices): (owner: Owner) => boolean {
  const isWhole = !choices.grep && !choices.class && !choices.candidate;
  const played = new Set(cases.map((test) => caseSource(file, test.file)));
  return ({ from }) =>
    played.has(from) ? isWhole : !from.startsWith(drillSource('')) && !existsSync(resolve(dirname(file), from));
}
